rasterfeed_part(COLD SOURCES argoverse.cpp python_importer.cpp USES producer/sources/scenario)
