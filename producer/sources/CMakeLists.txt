add_subdirectory(store)
add_subdirectory(cache)
add_subdirectory(formats)
add_subdirectory(lyft)
add_subdirectory(scenario)
add_subdirectory(waymo)
add_subdirectory(python)
add_subdirectory(scenarionet)
add_subdirectory(prepared)
add_subdirectory(remote)

rasterfeed_part(COLD
  SOURCES importers.cpp
  USES producer/sources/lyft producer/sources/prepared producer/sources/python producer/sources/remote
       producer/sources/scenarionet producer/sources/waymo)

rasterfeed_add_helper(rasterfeed-prepare main.cpp)
rasterfeed_use(rasterfeed-prepare PRIVATE common/ipc producer/sources)
