rasterfeed_part(SOURCES pack_shapes.cpp USES producer/cpu producer/shape_list)
