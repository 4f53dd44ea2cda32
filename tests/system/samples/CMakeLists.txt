rasterfeed_tests(LABEL system
  SOURCES augmentation_test.cpp bad_values_test.cpp layers_test.cpp photo_test.cpp sample_test.cpp
  USES producer/sources
  LIBRARIES opencv)
