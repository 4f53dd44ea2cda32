rasterfeed_part(COLD SOURCES locate.cpp USES common/store)
target_include_directories(rasterfeed_consumer_locate PUBLIC ../include)
