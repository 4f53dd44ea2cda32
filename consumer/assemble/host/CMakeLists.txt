rasterfeed_part(SOURCES assembler.cpp image_pool.cpp HIGHWAY expand.cpp USES consumer/assemble)
