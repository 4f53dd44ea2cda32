rasterfeed_part(SOURCES argoverse.cpp python_importer.cpp USES producer/sources/scenario)
