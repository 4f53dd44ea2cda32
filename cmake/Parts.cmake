# Each folder of C++ is a *part*: one library target, named after its path, so common/os is rasterfeed_common_os.
#
# A part sees only its own headers and those of the parts that it USES. The source tree is on no include path: each part
# offers a folder in the build tree that holds just a link to its own. So any other #include fails to compile.

# Lets a target include and link the parts in these folders.
function(rasterfeed_use target scope)
  list(TRANSFORM ARGN REPLACE "/" "_")
  list(TRANSFORM ARGN PREPEND rasterfeed_)
  target_link_libraries(${target} ${scope} ${ARGN})
endfunction()

# Makes the calling folder a part. HIGHWAY names the sources that Highway compiles once for each instruction set.
# LIBRARIES are outside ones that only the part's sources need. A part of headers alone names no sources.
# COLD says that no sample passes through the part, so a quick build matters more than quick code.
function(rasterfeed_part)
  cmake_parse_arguments(PARSE_ARGV 0 part "COLD" "" "SOURCES;HIGHWAY;USES;LIBRARIES")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
  string(REPLACE "/" "_" target rasterfeed/${folder})
  if(part_SOURCES OR part_HIGHWAY)
    add_library(${target} STATIC ${part_SOURCES} ${part_HIGHWAY})
    target_link_libraries(${target} PRIVATE ${part_LIBRARIES})
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()

  set(offered ${PROJECT_BINARY_DIR}/parts/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${offered}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${offered}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${offered})
  rasterfeed_use(${target} ${scope} ${part_USES})

  if(part_COLD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  if(part_HIGHWAY)
    set_source_files_properties(${part_HIGHWAY} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    rasterfeed_use_highway(${target})
  endif()
endfunction()

# Our Highway code needs 128-bit vectors of fixed size, which SSSE3 and NEON give.
function(rasterfeed_use_highway target)
  target_link_libraries(${target} PRIVATE PkgConfig::highway)
  target_compile_definitions(${target} PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SCALAR|HWY_EMU128|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mssse3>)
  endif()
endfunction()
