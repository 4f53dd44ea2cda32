rasterfeed_part(SOURCES sample_builder.cpp USES formats producer/sample/edits producer/sample/layers)
