# A project of its own, since libFuzzer needs clang and the product's build does not. scripts/fuzz.sh runs it.
cmake_minimum_required(VERSION 3.22)
project(rasterfeed_fuzz LANGUAGES CXX)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "libFuzzer needs clang: configure with -DCMAKE_CXX_COMPILER=clang++")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
get_filename_component(root ../.. ABSOLUTE)

find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET blosc libxxhash libzstd zlib)
include_directories(${root} ${root}/common/include)
link_libraries(fmt::fmt spdlog::spdlog PkgConfig::codecs)
set(sanitizers address,undefined,float-cast-overflow)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,${sanitizers} -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,${sanitizers})

function(add_part name)
  list(TRANSFORM ARGN PREPEND ${root}/)
  add_library(${name} STATIC ${ARGN})
endfunction()
add_part(basics common/base/fail.cpp common/os/archive.cpp common/os/files.cpp)
add_part(store common/store/columns.cpp producer/sources/store/column_writer.cpp producer/sources/store/store_rows.cpp)
add_part(zarr
  common/base/log.cpp common/os/cores.cpp common/os/thread_pool.cpp producer/sources/lyft/agent_selection.cpp
  producer/sources/lyft/lyft_scenes.cpp producer/sources/store/progress.cpp producer/sources/formats/zarr_array.cpp
  producer/sources/formats/zarr_codec.cpp producer/sources/formats/zarr_field.cpp)
add_part(map producer/sources/lyft/lyft_map.cpp producer/sources/lyft/lyft_map_reader.cpp producer/sample/world/shape_grid.cpp)
add_part(messages common/config/config.cpp common/protocol/messages.cpp common/sample/record.cpp)
add_part(scenarios
  producer/sources/scenario/outlines.cpp producer/sources/scenario/scenario.cpp producer/sources/scenario/scenario_rows.cpp
  producer/sources/formats/tfrecord.cpp producer/sources/scenario/track_selection.cpp producer/sources/waymo/waymo_scenario.cpp)
add_part(npy cli/npy.cpp)
# These only write seeds.
add_part(writers demo/map_writer.cpp demo/zarr_writer.cpp tests/fuzz/small_zarr.cpp)
target_compile_options(writers PRIVATE -O0 -fno-sanitize=all)

add_library(harness OBJECT harness.cpp)
function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE harness ${ARGN} basics)
endfunction()
add_fuzzer(zarr_array writers zarr)
add_fuzzer(zarr_tables writers zarr store)
add_fuzzer(map writers map store)
add_fuzzer(store writers zarr store)
add_fuzzer(scenario scenarios zarr store)
add_fuzzer(messages messages)
add_fuzzer(npy npy)
