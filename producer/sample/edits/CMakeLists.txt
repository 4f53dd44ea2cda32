rasterfeed_part(
  SOURCES edited_scene.cpp episode_edits.cpp key_frames.cpp perturb.cpp
  USES producer/sample/ackerman producer/sample/world)
