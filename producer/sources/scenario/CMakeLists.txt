# The library links this part for maps in memory, so it must use no decoder.
rasterfeed_part(
  SOURCES corrections.cpp logs.cpp outlines.cpp scenario.cpp scenario_import.cpp scenario_map.cpp scenario_rows.cpp
          scenario_writer.cpp track_selection.cpp
  USES producer/sources/cache
  LIBRARIES nlohmann_json::nlohmann_json)
