rasterfeed_part(
  SOURCES lane_graph.cpp map_match.cpp matched_route.cpp measured_line.cpp recorded_path.cpp recorded_route.cpp
          route.cpp route_line.cpp stated_route.cpp
  USES producer/sample/world)
