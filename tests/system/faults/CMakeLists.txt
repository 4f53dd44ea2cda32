rasterfeed_tests(LABEL system
  SOURCES ending_test.cpp endurance_test.cpp fault_test.cpp recovery_test.cpp
  USES launcher)
