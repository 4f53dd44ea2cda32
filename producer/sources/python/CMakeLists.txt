rasterfeed_part(COLD SOURCES importer_table.cpp python_import.cpp python_pool.cpp python_shards.cpp
                USES producer/sources/scenario)

set(folder ${PROJECT_SOURCE_DIR}/python/rasterfeed/importers)

# The table is compiled in, so that a dataset is recognised, and its cached store found, without starting Python.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/table.json)
file(READ ${folder}/table.json table)
file(CONFIGURE OUTPUT table_text.h CONTENT "constexpr const char* table_text = R\"json(@table@)json\";\n" @ONLY)
target_include_directories(rasterfeed_producer_sources_python PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Our own importers need no compiled module, so this copy of them also serves a build without the Python package.
set(copy libexec/rasterfeed/rasterfeed_importers)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.py)
list(REMOVE_ITEM modules __init__.py _fingerprint.py _own.py _registry.py)
foreach(name IN LISTS modules)
  configure_file(${folder}/${name} ${PROJECT_BINARY_DIR}/${copy}/${name} COPYONLY)
  install(FILES ${folder}/${name} DESTINATION ${copy} COMPONENT runtime)
endforeach()
