rasterfeed_part(
  SOURCES project.cpp
  HIGHWAY photo_sampling.cpp project_points.cpp
  USES common/store producer/draw_list)
