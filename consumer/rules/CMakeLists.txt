rasterfeed_part(
  SOURCES collision.cpp level.cpp off_road.cpp red_light.cpp wrong_way.cpp
  USES producer/sample/world)
