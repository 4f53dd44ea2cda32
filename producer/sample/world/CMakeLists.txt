rasterfeed_part(
  SOURCES augmentation.cpp shape_grid.cpp store_reader.cpp subject.cpp view.cpp world.cpp
  USES common/raster common/store)
