rasterfeed_tests(LABEL unit
  SOURCES bottleneck_test.cpp expand_test.cpp image_pool_test.cpp order_test.cpp reconnect_policy_test.cpp)
