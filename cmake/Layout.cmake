# The build tree and the install tree have the same layout, because the library finds its helpers by relative path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The .cpp files of these folders, but for each one's main.cpp.
function(rasterfeed_sources_in variable)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  list(FILTER found EXCLUDE REGEX "/main\\.cpp$")
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# A program that rasterfeed starts itself.
function(rasterfeed_add_helper name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/rasterfeed)
  install(TARGETS ${name} DESTINATION libexec/rasterfeed COMPONENT runtime)
  set_property(GLOBAL APPEND PROPERTY RASTERFEED_HELPERS ${name})
endfunction()

# A target with Highway code. It needs 128-bit vectors of fixed size, which SSSE3 and NEON give.
function(rasterfeed_use_highway name)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  target_link_libraries(${name} PRIVATE PkgConfig::highway)
  target_compile_definitions(${name} PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SCALAR|HWY_EMU128|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mssse3>)
  endif()
endfunction()
