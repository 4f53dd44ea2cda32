rasterfeed_part(
  SOURCES launch_options.cpp messages.cpp spec_digest.cpp timeout.cpp
  USES common/sample
  LIBRARIES PkgConfig::xxhash)
