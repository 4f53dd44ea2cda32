rasterfeed_part(
  SOURCES local_renderer.cpp open_builders.cpp sample_reader.cpp
  USES consumer/loader producer/cpu producer/sample)
