rasterfeed_part(COLD
  SOURCES manifest.cpp prepared.cpp write_prepared.cpp
  USES producer/sources/lyft producer/sources/scenario
  LIBRARIES nlohmann_json::nlohmann_json)
