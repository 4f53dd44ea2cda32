rasterfeed_part(COLD SOURCES locate.cpp USES formats)
target_include_directories(rasterfeed_consumer_locate PUBLIC ../include)
