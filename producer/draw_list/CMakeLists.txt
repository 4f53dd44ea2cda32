rasterfeed_part(SOURCES draw_list.cpp USES common/raster common/sample)
