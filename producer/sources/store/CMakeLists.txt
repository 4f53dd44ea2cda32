rasterfeed_part(
  SOURCES column_writer.cpp progress.cpp store_rows.cpp
  USES common/store
  LIBRARIES nlohmann_json::nlohmann_json)
