rasterfeed_part(
  SOURCES dataset.cpp dataset_lookup.cpp locate.cpp open_source.cpp store_watch.cpp
  USES common/ipc common/store)
target_include_directories(rasterfeed_consumer_dataset PUBLIC ../include)
