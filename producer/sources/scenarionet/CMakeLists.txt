rasterfeed_part(
  SOURCES scenarionet.cpp scenarionet_map.cpp scenarionet_scenario.cpp
  USES producer/sources/formats producer/sources/scenario)
