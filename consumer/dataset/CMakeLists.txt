rasterfeed_part(
  SOURCES agent_capacity.cpp dataset.cpp dataset_identity.cpp dataset_impl.cpp dataset_joins.cpp dataset_lookup.cpp
          offsets.cpp open_source.cpp selected_frames.cpp source_columns.cpp store_watch.cpp thinning.cpp
          unfilled_layers.cpp
  USES common/ipc consumer/locate)
