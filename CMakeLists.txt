cmake_minimum_required(VERSION 3.22)
project(rasterfeed VERSION 0.1.0 LANGUAGES C CXX)

option(RASTERFEED_CUDA "Give batches on NVIDIA GPUs, if a CUDA Toolkit is found" ON)
option(RASTERFEED_GL "Build the OpenGL renderer" ON)
option(RASTERFEED_TESTS "Build the tests" ON)
option(RASTERFEED_EXAMPLES "Build the LibTorch example, if LibTorch is found" ON)
option(RASTERFEED_PYTHON "Build the Python module; pip sets this" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layout.cmake)

# A fused multiply-add in the geometry would move points across l5kit's 1/512 px steps.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-Wall;-Wextra;-Wno-missing-field-initializers>")
# GCC 12 sees overlaps in std::string that are not there.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

add_subdirectory(common)
add_subdirectory(shaders)
add_subdirectory(producer)
add_subdirectory(launcher)
add_subdirectory(consumer)
add_subdirectory(demo)
add_subdirectory(cli)
