rasterfeed_part(
  SOURCES order.cpp progress.cpp resume_state.cpp scene_windows.cpp schedule.cpp
  USES consumer/dataset
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zlib)
