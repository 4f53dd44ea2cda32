# The table of formats. Each row is a folder NAME, whose sources define `const FormatType NAME_format`.
# A config that names no format gets the first one that it implies.
set(formats
  raster
  vectors
  mtr
  scene
)

set(RASTERFEED_FORMATS "" CACHE STRING "The folders of further formats")
list(APPEND formats ${RASTERFEED_FORMATS})
if(RASTERFEED_TESTS)  # The tests of ragged axes use the example's format.
  list(APPEND formats ${PROJECT_SOURCE_DIR}/examples/nearby)
endif()
list(REMOVE_DUPLICATES formats)

foreach(folder core ${formats})
  cmake_path(GET folder FILENAME name)
  file(GLOB own CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${own})
  set_source_files_properties(${own} PROPERTIES UNITY_GROUP ${name})
  if(NOT name STREQUAL core)
    string(APPEND declarations "extern const FormatType ${name}_format;\n")
    string(APPEND rows "&${name}_format, ")
  endif()
endforeach()
configure_file(core/table.cpp.in table.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/table.cpp PROPERTIES UNITY_GROUP core)

rasterfeed_part(SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/table.cpp USES producer/sample/route producer/sample/world)
set_target_properties(rasterfeed_formats PROPERTIES UNITY_BUILD_MODE GROUP)
# Otherwise no loop with a square root or a comparison of floats is vectorised. Neither flag changes a result.
target_compile_options(rasterfeed_formats PRIVATE -fno-math-errno -fno-trapping-math)
