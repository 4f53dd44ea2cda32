rasterfeed_part(
  SOURCES column_writer.cpp detail_rows.cpp feature_rows.cpp folder_writer.cpp index_writer.cpp pack_writer.cpp
          progress.cpp store_rows.cpp
  USES common/store
  LIBRARIES nlohmann_json::nlohmann_json)
