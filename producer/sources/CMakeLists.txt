rasterfeed_sources_in(sources .)
add_library(rasterfeed_sources STATIC ${sources})
# The Python module links the writer alone, and so loads no decoder into the trainer.
set_target_properties(rasterfeed_sources PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP readers)
list(FILTER sources INCLUDE REGEX "/(column_writer|logs|outlines|progress|scenario|scenario_rows|shelf|store_rows)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP writer)
target_link_libraries(rasterfeed_sources
  PUBLIC rasterfeed_common
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::blosc PkgConfig::png PkgConfig::zlib PkgConfig::zstd)
rasterfeed_add_helper(rasterfeed-prepare main.cpp)
target_link_libraries(rasterfeed-prepare PRIVATE rasterfeed_sources)

# The Argoverse importer needs no compiled module, so that it also serves a build without the Python package.
set(importers libexec/rasterfeed/rasterfeed_importers)
foreach(name _argoverse.py _argoverse_files.py _scene.py)
  configure_file(${PROJECT_SOURCE_DIR}/python/rasterfeed/${name} ${PROJECT_BINARY_DIR}/${importers}/${name} COPYONLY)
  install(FILES ${PROJECT_SOURCE_DIR}/python/rasterfeed/${name} DESTINATION ${importers} COMPONENT runtime)
endforeach()
