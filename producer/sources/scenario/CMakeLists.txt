rasterfeed_part(
  SOURCES logs.cpp outlines.cpp scenario.cpp scenario_import.cpp scenario_rows.cpp track_selection.cpp
  USES producer/sources/cache producer/sources/formats)
