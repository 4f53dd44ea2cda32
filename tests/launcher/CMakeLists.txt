rasterfeed_tests(LABEL unit
  SOURCES scheduler_test.cpp sharing_test.cpp
  USES launcher)
