rasterfeed_tests(LABEL system
  SOURCES dataset_test.cpp route_test.cpp
  USES consumer/live consumer/read)
