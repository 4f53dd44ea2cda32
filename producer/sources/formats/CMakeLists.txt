rasterfeed_part(
  SOURCES pickle.cpp pickle_query.cpp png_reader.cpp tfrecord.cpp zarr_array.cpp zarr_field.cpp
  USES producer/sources/store
  LIBRARIES PkgConfig::blosc PkgConfig::zlib PkgConfig::zstd)
target_link_libraries(rasterfeed_producer_sources_formats PUBLIC nlohmann_json::nlohmann_json PkgConfig::png)
