rasterfeed_part(
  SOURCES dataset.cpp dataset_identity.cpp dataset_lookup.cpp open_source.cpp run_prepare.cpp store_watch.cpp
          offsets.cpp source_columns.cpp unfilled_layers.cpp vector_samples.cpp
  USES common/ipc consumer/locate)
