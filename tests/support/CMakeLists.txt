rasterfeed_part(
  SOURCES memory_world.cpp pictures.cpp random_shapes.cpp sandbox.cpp streams.cpp
  USES consumer/loader demo producer/cuda producer/sample)
target_compile_options(rasterfeed_tests_support PRIVATE -O1)
target_link_libraries(rasterfeed_tests_support PUBLIC GTest::gtest)
rasterfeed_use_highway(rasterfeed_tests_support)
if(RASTERFEED_GL)
  rasterfeed_use(rasterfeed_tests_support PUBLIC producer/gl)
  target_compile_definitions(rasterfeed_tests_support PUBLIC RASTERFEED_HAS_GL)
endif()
