rasterfeed_part(SOURCES fill_slot.cpp shutdown.cpp worker.cpp USES common/ipc common/trace producer/sample)
