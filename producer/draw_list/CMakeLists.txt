rasterfeed_part(SOURCES draw_list.cpp USES common/sample)
