add_subdirectory(store)
add_subdirectory(cache)
add_subdirectory(formats)
add_subdirectory(lyft)
add_subdirectory(scenario)
add_subdirectory(waymo)
add_subdirectory(argoverse)
add_subdirectory(scenarionet)
add_subdirectory(prepared)

rasterfeed_part(COLD
  SOURCES importers.cpp
  USES producer/sources/argoverse producer/sources/lyft producer/sources/prepared
       producer/sources/scenarionet producer/sources/waymo)

rasterfeed_add_helper(rasterfeed-prepare main.cpp)
rasterfeed_use(rasterfeed-prepare PRIVATE common/ipc producer/sources)

# The Argoverse importer needs no compiled module, so that it also serves a build without the Python package.
set(importers libexec/rasterfeed/rasterfeed_importers)
foreach(name _argoverse.py _argoverse_files.py _argoverse_map.py _names.py _rows.py _wire.py)
  set(file ${PROJECT_SOURCE_DIR}/python/rasterfeed/importers/${name})
  configure_file(${file} ${PROJECT_BINARY_DIR}/${importers}/${name} COPYONLY)
  install(FILES ${file} DESTINATION ${importers} COMPONENT runtime)
endforeach()
