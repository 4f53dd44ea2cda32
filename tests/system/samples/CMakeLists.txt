rasterfeed_tests(LABEL system
  SOURCES augmentation_test.cpp bad_values_test.cpp layers_test.cpp satellite_test.cpp sample_test.cpp
  USES producer/sources
  LIBRARIES opencv)
