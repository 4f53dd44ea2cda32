rasterfeed_part(
  SOURCES epoch.cpp loader.cpp make_assembler.cpp perturber.cpp
  USES consumer/assemble/cuda consumer/assemble/host consumer/feed consumer/order)
