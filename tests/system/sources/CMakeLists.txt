rasterfeed_tests(LABEL system
  SOURCES scenario_test.cpp store_test.cpp zarr_test.cpp
  USES producer/sources
  LIBRARIES PkgConfig::zlib PkgConfig::zstd)
