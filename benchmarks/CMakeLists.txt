set(parts rasterfeed_consumer rasterfeed_config_reader rasterfeed_sample rasterfeed_cpu_painter)

add_executable(rasterfeed-stages stages.cpp)
target_link_libraries(rasterfeed-stages PRIVATE ${parts})

if(RASTERFEED_CUDA AND RASTERFEED_GL)
  add_executable(rasterfeed-shader shader.cpp)
  target_link_libraries(rasterfeed-shader PRIVATE ${parts} rasterfeed_gl_painter)

  add_executable(rasterfeed-transfer transfer.cpp)
  target_link_libraries(rasterfeed-transfer PRIVATE ${parts} rasterfeed_gl_painter GLEW::GLEW OpenGL::OpenGL)
  target_compile_definitions(rasterfeed-transfer PRIVATE GLEW_NO_GLU)
endif()
