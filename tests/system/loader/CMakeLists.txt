rasterfeed_tests(LABEL system
  SOURCES loader_test.cpp)
