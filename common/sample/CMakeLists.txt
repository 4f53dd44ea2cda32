rasterfeed_part(SOURCES schema.cpp units.cpp USES common/config)
