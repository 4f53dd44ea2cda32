rasterfeed_part(SOURCES drive.cpp fit.cpp)
