rasterfeed_part(COLD SOURCES locate.cpp run_prepare.cpp USES common/ipc formats)
target_include_directories(rasterfeed_consumer_locate PUBLIC ../include)
