rasterfeed_part(SOURCES record_writer.cpp USES producer/sample/world)
