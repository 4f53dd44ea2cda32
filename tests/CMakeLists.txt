find_package(GTest REQUIRED)
include(GoogleTest)

add_library(rasterfeed_test_support STATIC support/pictures.cpp support/sandbox.cpp support/streams.cpp)
target_compile_options(rasterfeed_test_support PRIVATE -O1)
target_include_directories(rasterfeed_test_support PUBLIC ${PROJECT_SOURCE_DIR}/consumer/include)
target_link_libraries(rasterfeed_test_support PUBLIC rasterfeed_cpu_painter rasterfeed_demo GTest::gtest)
rasterfeed_use_highway(rasterfeed_test_support)
if(RASTERFEED_GL)
  target_link_libraries(rasterfeed_test_support PUBLIC rasterfeed_gl_painter)
  target_compile_definitions(rasterfeed_test_support PUBLIC RASTERFEED_HAS_GL)
endif()

function(rasterfeed_add_tests name)
  add_executable(${name} ${ARGN})
  # Optimising tests takes longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE
    rasterfeed_test_support rasterfeed_consumer rasterfeed_config_reader GTest::gtest_main)
  get_property(helpers GLOBAL PROPERTY RASTERFEED_HELPERS)
  add_dependencies(${name} ${helpers})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 180)
endfunction()

# It needs neither OpenCV nor the source tree, so it can be copied to a machine with a GPU, together with libexec/.
if(RASTERFEED_CUDA)
  rasterfeed_add_tests(rasterfeed_gpu_tests gpu/gpu_test.cpp)
endif()
