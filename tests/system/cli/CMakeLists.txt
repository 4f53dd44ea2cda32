rasterfeed_tests(LABEL system
  SOURCES command_test.cpp doctor_test.cpp limits_test.cpp
  USES cli)
