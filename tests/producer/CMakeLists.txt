rasterfeed_tests(LABEL unit
  SOURCES nearest_points_test.cpp packed_shapes_test.cpp painter_test.cpp sample_test.cpp
  LIBRARIES opencv)
