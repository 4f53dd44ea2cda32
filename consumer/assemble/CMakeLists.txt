rasterfeed_part(SOURCES batch.cpp batch_format.cpp USES common/ipc formats)
target_include_directories(rasterfeed_consumer_assemble PUBLIC ../include)
