rasterfeed_tests(LABEL unit
  SOURCES painter_test.cpp
  LIBRARIES opencv)
