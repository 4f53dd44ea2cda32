rasterfeed_tests(LABEL system
  SOURCES endurance_test.cpp fault_test.cpp
  USES launcher)
