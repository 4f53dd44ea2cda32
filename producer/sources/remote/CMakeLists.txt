rasterfeed_part(COLD SOURCES bucket.cpp downloads.cpp lyft_files.cpp mirror.cpp remote_prepared.cpp
                USES producer/sources/prepared producer/sources/python)
