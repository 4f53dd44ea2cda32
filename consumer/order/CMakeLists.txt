rasterfeed_part(
  SOURCES order.cpp resume_state.cpp scene_windows.cpp
  USES consumer/dataset
  LIBRARIES nlohmann_json::nlohmann_json)
