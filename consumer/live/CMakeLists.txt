rasterfeed_part(
  SOURCES frame_needs.cpp live_map.cpp live_sampler.cpp live_scene.cpp own_map.cpp
  USES consumer/read consumer/rollout producer/sources/scenario)
