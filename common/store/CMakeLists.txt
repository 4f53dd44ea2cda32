rasterfeed_part(
  SOURCES columns.cpp contents.cpp grid.cpp lease.cpp process_tag.cpp
  USES common/protocol
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
