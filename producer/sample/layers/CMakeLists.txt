rasterfeed_part(
  SOURCES agent_boxes.cpp box_paints.cpp lane_paints.cpp layers.cpp map_shapes.cpp satellite_layer.cpp road_strips.cpp
          route_band.cpp
  USES producer/sample/route producer/sample/world producer/shape_list)
