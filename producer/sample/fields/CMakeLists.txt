rasterfeed_part(
  SOURCES lane_lines.cpp mtr_agents.cpp mtr_map.cpp mtr_objects.cpp mtr_polylines.cpp nearest_points.cpp
          other_agents.cpp record_writer.cpp requested_keys.cpp trajectory.cpp vector_map.cpp
  USES producer/sample/world)
# Otherwise no loop with a square root or a comparison of floats is vectorised. Neither flag changes a result.
target_compile_options(rasterfeed_producer_sample_fields PRIVATE -fno-math-errno -fno-trapping-math)
