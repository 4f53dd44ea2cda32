rasterfeed_tests(LABEL unit
  SOURCES restart_policy_test.cpp scheduler_test.cpp sharing_test.cpp
  USES launcher)
