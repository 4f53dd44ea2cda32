rasterfeed_part(
  SOURCES config.cpp config_reader.cpp image_layers.cpp layer_looks.cpp layer_reader.cpp misplaced_keys.cpp paints.cpp
          pasted_marks.cpp store_needs.cpp vector_checks.cpp vector_reader.cpp yaml_section.cpp
  USES common/os
  LIBRARIES PkgConfig::yaml)
# These stay apart from the reader, so that programs which only check a config load no YAML library.
set_source_files_properties(config.cpp image_layers.cpp layer_looks.cpp paints.cpp pasted_marks.cpp store_needs.cpp
                            vector_checks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
