rasterfeed_sources_in(sources .)
add_library(rasterfeed_sources STATIC ${sources})
target_link_libraries(rasterfeed_sources
  PUBLIC rasterfeed_common
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::blosc PkgConfig::png PkgConfig::zlib PkgConfig::zstd)
rasterfeed_add_helper(rasterfeed-prepare main.cpp)
target_link_libraries(rasterfeed-prepare PRIVATE rasterfeed_sources)
