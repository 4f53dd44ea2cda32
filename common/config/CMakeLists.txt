rasterfeed_part(COLD
  SOURCES config.cpp image_layers.cpp layer_looks.cpp misplaced_keys.cpp paints.cpp pasted_marks.cpp spelling.cpp
          yaml_section.cpp yaml_tree.cpp
  USES common/os
  LIBRARIES PkgConfig::yaml)
