rasterfeed_part(
  SOURCES augmentation.cpp details_reader.cpp map_reader.cpp motion.cpp recorded_reader.cpp
          store_reader.cpp subject.cpp view.cpp
          world.cpp
  USES common/raster common/store)
