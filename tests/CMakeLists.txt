find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)

# OpenCV is only the oracle. Debian's packages of single modules have no CMake files.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)
add_library(opencv INTERFACE)
target_include_directories(opencv SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
target_link_libraries(opencv INTERFACE ${OPENCV_IMGPROC} ${OPENCV_CORE})

add_custom_target(rasterfeed_tests)

# One program for the calling folder: tests/system/cli gives test_system_cli. The LABEL is for `ctest -L`: a `unit` test
# runs in one process, a `system` test starts the real programs, and a `gpu` test needs an NVIDIA card.
function(rasterfeed_tests)
  cmake_parse_arguments(PARSE_ARGV 0 tests "" "LABEL" "SOURCES;USES;LIBRARIES")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/tests OUTPUT_VARIABLE folder)
  string(REPLACE "/" "_" name test/${folder})
  add_executable(${name} ${tests_SOURCES})
  # Optimising tests takes longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  rasterfeed_use(${name} PRIVATE tests/support ${tests_USES})
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${tests_LIBRARIES})
  if(NOT tests_LABEL STREQUAL unit)
    add_dependencies(${name} rasterfeed_program)
  endif()
  add_dependencies(rasterfeed_tests ${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 180 LABELS ${tests_LABEL})
endfunction()

foreach(folder common consumer launcher producer
               system/cli system/dataset system/faults system/loader system/samples system/serve system/sources)
  add_subdirectory(${folder})
endforeach()
if(RASTERFEED_CUDA)
  add_subdirectory(gpu)
endif()

add_test(NAME Package.ServesAnotherCMakeProjectFromAMovedInstall
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/package-scratch
          -DCOMPILER=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
set_tests_properties(Package.ServesAnotherCMakeProjectFromAMovedInstall PROPERTIES TIMEOUT 300 LABELS system)
# Only so that clang-tidy finds this file's flags.
add_library(rasterfeed_package_trainer OBJECT EXCLUDE_FROM_ALL package/trainer.cpp)
set_target_properties(rasterfeed_package_trainer PROPERTIES UNITY_BUILD OFF)
target_link_libraries(rasterfeed_package_trainer PRIVATE rasterfeed)

function(rasterfeed_add_golden_tests renderer step)
  foreach(case standard large wide unflipped planning satellite)
    set(name Golden.ExportEqualsL5kit/${case}/${renderer})
    add_test(NAME ${name} COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/golden.sh ${case} ${renderer})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 LABELS system
      ENVIRONMENT "RASTERFEED=$<TARGET_FILE:rasterfeed_program>;RASTERFEED_CHECK_STEP=${step}")
  endforeach()
endfunction()
rasterfeed_add_golden_tests(cpu 1)
if(RASTERFEED_GL)
  rasterfeed_add_golden_tests(gl 100)  # Software GL is slow.
endif()
