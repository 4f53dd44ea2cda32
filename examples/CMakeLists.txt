# This folder is also a project of its own:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH="RASTERFEED_PREFIX;LIBTORCH"
cmake_minimum_required(VERSION 3.22)
project(rasterfeed_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(rasterfeed REQUIRED)
endif()

add_executable(rasterfeed-live live.cpp)
target_link_libraries(rasterfeed-live PRIVATE rasterfeed::rasterfeed)
set_target_properties(rasterfeed-live PROPERTIES UNITY_BUILD OFF)

find_package(Torch QUIET)
if(NOT Torch_FOUND)
  message(STATUS "No LibTorch found: the C++ trainer is left out")
  return()
endif()

add_executable(rasterfeed-train train.cpp)
# TORCH_LIBRARIES could name parts of another LibTorch on this machine. The target names only its own.
target_link_libraries(rasterfeed-train PRIVATE rasterfeed::rasterfeed torch)
# torch's wheel comes with its own NCCL and CUDA libraries. They must be found before the toolkit's, which may be older.
file(GLOB wheel_libraries ${TORCH_INSTALL_PREFIX}/../nvidia/*/lib)
set_target_properties(rasterfeed-train PROPERTIES BUILD_RPATH "${wheel_libraries}")
target_include_directories(rasterfeed-train SYSTEM PRIVATE ${TORCH_INCLUDE_DIRS})
set_target_properties(rasterfeed-train PROPERTIES UNITY_BUILD OFF)
# The work is all inside LibTorch, whose headers are slow to optimise.
target_compile_options(rasterfeed-train PRIVATE -O0)
