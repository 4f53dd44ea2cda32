rasterfeed_part(SOURCES waymo.cpp waymo_scenario.cpp USES producer/sources/scenario)
