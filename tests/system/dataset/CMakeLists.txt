rasterfeed_tests(LABEL system
  SOURCES dataset_test.cpp
  USES consumer/read)
