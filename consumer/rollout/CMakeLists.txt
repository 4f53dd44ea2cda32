rasterfeed_part(
  SOURCES agent_checks.cpp drawing.cpp editing.cpp episode.cpp rollout.cpp source.cpp
  USES consumer/loader producer/sample/edits)
