rasterfeed_part(SOURCES edited_scene.cpp perturb.cpp USES producer/sample/ackerman producer/sample/world)
