add_library(rasterfeed_demo STATIC
  map_writer.cpp path.cpp recorder.cpp streets.cpp town.cpp traffic.cpp zarr_writer.cpp)
target_link_libraries(rasterfeed_demo PUBLIC rasterfeed_common PRIVATE PkgConfig::blosc nlohmann_json::nlohmann_json)
