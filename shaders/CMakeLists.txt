# The parts are joined in this order into one shader, which becomes a string in a header.
set(source "")
foreach(part interface.glsl block.glsl strokes.glsl fills.glsl pack.glsl draw.comp)
  file(READ ${part} text)
  string(APPEND source "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
endforeach()
file(CONFIGURE OUTPUT generated/draw_shader.h @ONLY
  CONTENT "#pragma once\ninline constexpr const char* draw_shader = R\"glsl(@source@)glsl\";\n")

add_library(rasterfeed_shaders INTERFACE)
target_include_directories(rasterfeed_shaders SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)
