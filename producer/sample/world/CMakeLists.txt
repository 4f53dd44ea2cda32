rasterfeed_part(SOURCES numpy_math.cpp shape_grid.cpp subject.cpp view.cpp USES common/store)
