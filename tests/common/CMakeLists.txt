rasterfeed_tests(LABEL unit
  SOURCES config_test.cpp copy_test.cpp cores_test.cpp feed_test.cpp grid_test.cpp shortage_test.cpp wire_test.cpp)
