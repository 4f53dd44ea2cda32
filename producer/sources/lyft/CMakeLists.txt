rasterfeed_part(
  SOURCES agent_selection.cpp lyft.cpp lyft_details.cpp lyft_map.cpp lyft_map_reader.cpp lyft_scenes.cpp
  USES producer/sources/cache producer/sources/formats)
