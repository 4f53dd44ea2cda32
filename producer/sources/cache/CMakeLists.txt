rasterfeed_part(COLD
  SOURCES cache_folder.cpp claim.cpp part_builder.cpp parts.cpp source_files.cpp source_identity.cpp upkeep.cpp
  USES producer/sources/store
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
