rasterfeed_part(SOURCES fields.cpp record.cpp units.cpp USES common/config)
