rasterfeed_tests(LABEL system
  SOURCES closed_loop_test.cpp loader_test.cpp
  USES consumer/live)
