rasterfeed_part(
  SOURCES shards.cpp waymo.cpp waymo_map.cpp waymo_scenario.cpp
  USES producer/sources/formats producer/sources/scenario)
