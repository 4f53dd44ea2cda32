rasterfeed_part(
  SOURCES epoch.cpp loader.cpp make_assembler.cpp perturber.cpp python_workers.cpp sample_options.cpp
  USES consumer/assemble/cuda consumer/assemble/host consumer/feed consumer/order)
