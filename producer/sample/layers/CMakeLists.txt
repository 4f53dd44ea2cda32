rasterfeed_part(
  SOURCES agent_boxes.cpp layers.cpp map_shapes.cpp photo_layer.cpp
  USES producer/sample/world producer/shape_list)
