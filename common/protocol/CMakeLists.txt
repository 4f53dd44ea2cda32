rasterfeed_part(
  SOURCES launch_options.cpp messages.cpp spec_digest.cpp
  USES common/sample
  LIBRARIES PkgConfig::xxhash)
