rasterfeed_part(SOURCES sample_pool.cpp USES common/protocol)
