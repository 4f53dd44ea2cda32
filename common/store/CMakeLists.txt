rasterfeed_part(
  SOURCES columns.cpp contents.cpp grid.cpp lease.cpp pack.cpp part_list.cpp process_tag.cpp stored_file.cpp
  USES common/protocol
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
