rasterfeed_part(COLD
  SOURCES map_writer.cpp path.cpp streets.cpp town.cpp traffic.cpp zarr_writer.cpp
  USES common/os
  LIBRARIES PkgConfig::blosc nlohmann_json::nlohmann_json)
