rasterfeed_part(
  SOURCES project.cpp
  HIGHWAY satellite_sampling.cpp project_points.cpp
  USES common/store producer/draw_list)
