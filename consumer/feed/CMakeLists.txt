rasterfeed_part(
  SOURCES feed.cpp launcher_link.cpp ring_sizing.cpp
  USES consumer/assemble consumer/dataset consumer/stats)
