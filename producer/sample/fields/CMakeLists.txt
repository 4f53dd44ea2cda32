rasterfeed_part(SOURCES record_writer.cpp trajectory.cpp USES producer/sample/world)
