rasterfeed_part(
  SOURCES dataset.cpp dataset_identity.cpp dataset_impl.cpp dataset_lookup.cpp mtr_room.cpp offsets.cpp open_source.cpp
          run_prepare.cpp selected_frames.cpp source_columns.cpp store_watch.cpp thinning.cpp unfilled_layers.cpp
          vector_samples.cpp
  USES common/ipc consumer/locate)
