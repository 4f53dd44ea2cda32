set(parts consumer/loader producer/worker)

add_executable(rasterfeed-stages stages.cpp)
rasterfeed_use(rasterfeed-stages PRIVATE ${parts})

if(RASTERFEED_CUDA)
  add_executable(rasterfeed-kernels kernels.cpp)
  rasterfeed_use(rasterfeed-kernels PRIVATE ${parts})
endif()

if(RASTERFEED_CUDA AND RASTERFEED_GL)
  add_executable(rasterfeed-shader shader.cpp)
  rasterfeed_use(rasterfeed-shader PRIVATE ${parts} producer/gl)

  add_executable(rasterfeed-transfer transfer.cpp)
  rasterfeed_use(rasterfeed-transfer PRIVATE ${parts} producer/gl)
  target_link_libraries(rasterfeed-transfer PRIVATE GLEW::GLEW OpenGL::OpenGL)
endif()
