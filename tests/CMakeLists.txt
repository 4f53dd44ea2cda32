find_package(GTest REQUIRED)
include(GoogleTest)

rasterfeed_sources_in(sources support)
add_library(rasterfeed_test_support STATIC ${sources})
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
  rasterfeed_sources_in(sources gpu)
  rasterfeed_add_tests(rasterfeed_gpu_tests ${sources})
endif()

# OpenCV is only the oracle. Debian's packages of single modules have no CMake files.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)
rasterfeed_sources_in(sources pixels)
rasterfeed_add_tests(rasterfeed_pixel_tests ${sources})
target_include_directories(rasterfeed_pixel_tests SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_link_libraries(rasterfeed_pixel_tests PRIVATE rasterfeed_sample PkgConfig::png ${OPENCV_IMGPROC} ${OPENCV_CORE})

rasterfeed_sources_in(sources cli common consumer launcher producer)
rasterfeed_add_tests(rasterfeed_tests ${sources})
target_link_libraries(rasterfeed_tests PRIVATE
  rasterfeed_cli_support rasterfeed_launcher rasterfeed_sources PkgConfig::png PkgConfig::zlib PkgConfig::zstd)
add_dependencies(rasterfeed_tests rasterfeed_cli)

add_test(NAME Package.ServesAnotherCMakeProjectFromAMovedInstall
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/package-scratch
          -DCOMPILER=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
set_tests_properties(Package.ServesAnotherCMakeProjectFromAMovedInstall PROPERTIES TIMEOUT 180)
# Only so that clang-tidy finds this file's flags.
add_library(rasterfeed_package_trainer OBJECT EXCLUDE_FROM_ALL package/trainer.cpp)
target_link_libraries(rasterfeed_package_trainer PRIVATE rasterfeed)

function(rasterfeed_add_golden_tests renderer step)
  foreach(case standard large wide unflipped planning satellite)
    set(name Golden.ExportEqualsL5kit/${case}/${renderer})
    add_test(NAME ${name} COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/golden.sh ${case} ${renderer})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
      ENVIRONMENT "RASTERFEED=$<TARGET_FILE:rasterfeed_cli>;RASTERFEED_CHECK_STEP=${step}")
  endforeach()
endfunction()
rasterfeed_add_golden_tests(cpu 1)
if(RASTERFEED_GL)
  rasterfeed_add_golden_tests(gl 100)  # Software GL is slow.
endif()
