rasterfeed_tests(LABEL unit
  SOURCES packed_shapes_test.cpp painter_test.cpp sample_test.cpp
  LIBRARIES opencv)
