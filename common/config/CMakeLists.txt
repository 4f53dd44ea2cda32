rasterfeed_part(COLD
  SOURCES config.cpp config_file.cpp image_layers.cpp layer_looks.cpp misplaced_keys.cpp paints.cpp pasted_marks.cpp spelling.cpp
          yaml_section.cpp yaml_tree.cpp
  USES common/os
  LIBRARIES PkgConfig::yaml)

# The Python package's built-in configs are compiled in too, so that C++ programs and the commands know their names.
file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/rasterfeed/ready_configs/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/built_in_configs.h @ONLY
  CONTENT "#pragma once\nconstexpr struct { const char *name, *text; } built_in_configs[] = {\n@entries@};\n")
target_include_directories(rasterfeed_common_config SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
