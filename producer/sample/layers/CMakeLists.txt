rasterfeed_part(
  SOURCES box_layers.cpp box_painter.cpp map_layer.cpp map_painter.cpp photo_layer.cpp
  HIGHWAY photo_sampling.cpp project_points.cpp
  USES producer/draw_list producer/sample/world)
