rasterfeed_part(
  SOURCES enclosed_areas.cpp map_corrections.cpp scenarionet.cpp scenarionet_map.cpp scenarionet_scenario.cpp
  USES producer/sources/formats producer/sources/scenario)
