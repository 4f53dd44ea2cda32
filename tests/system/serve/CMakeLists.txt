rasterfeed_tests(LABEL system
  SOURCES serve_test.cpp)
