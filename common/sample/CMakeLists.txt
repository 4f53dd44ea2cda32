rasterfeed_part(SOURCES record.cpp USES common/config)
