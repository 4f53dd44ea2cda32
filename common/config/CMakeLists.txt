set(readers config_reader.cpp layer_reader.cpp misplaced_keys.cpp vector_reader.cpp yaml_section.cpp yaml_tree.cpp)
set(others config.cpp image_layers.cpp layer_looks.cpp paints.cpp pasted_marks.cpp spelling.cpp store_needs.cpp
           vector_checks.cpp)
rasterfeed_part(COLD SOURCES ${readers} ${others} USES common/os LIBRARIES PkgConfig::yaml)
# The readers are compiled apart from the rest, so that programs which only check a config load no YAML library.
set_target_properties(rasterfeed_common_config PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${readers} PROPERTIES UNITY_GROUP readers)
set_source_files_properties(${others} PROPERTIES UNITY_GROUP others)
