rasterfeed_part(
  SOURCES fill_shapes.cpp fill_slot.cpp job_samples.cpp shutdown.cpp worker.cpp
  USES common/ipc common/trace producer/cuda producer/sample)
