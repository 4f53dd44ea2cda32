rasterfeed_part(SOURCES sample_builder.cpp USES producer/sample/edits producer/sample/fields producer/sample/layers)
