rasterfeed_part(SOURCES schema.cpp USES common/config)
