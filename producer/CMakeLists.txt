add_subdirectory(sources)

add_library(rasterfeed_draw_list STATIC draw_list.cpp)
target_link_libraries(rasterfeed_draw_list PUBLIC rasterfeed_common)

rasterfeed_sources_in(sources sample)
add_library(rasterfeed_sample STATIC ${sources})
target_link_libraries(rasterfeed_sample PUBLIC rasterfeed_draw_list)
rasterfeed_use_highway(rasterfeed_sample)

rasterfeed_sources_in(sources worker)
add_library(rasterfeed_worker STATIC ${sources})
target_link_libraries(rasterfeed_worker PUBLIC rasterfeed_sample)

add_library(rasterfeed_cpu_painter STATIC cpu/painter.cpp)
target_link_libraries(rasterfeed_cpu_painter PUBLIC rasterfeed_draw_list)
rasterfeed_use_highway(rasterfeed_cpu_painter)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Otherwise GCC builds each vector constant anew from an integer register, with three instructions.
  target_compile_options(rasterfeed_cpu_painter PRIVATE -mtune=znver2 -mtune-ctrl=^inter_unit_moves_to_vec)
endif()
rasterfeed_add_helper(rasterfeed-cpu cpu/main.cpp)
target_link_libraries(rasterfeed-cpu PRIVATE rasterfeed_cpu_painter rasterfeed_worker)

if(RASTERFEED_GL)
  add_library(rasterfeed_gl_painter STATIC
    gl/buffer.cpp gl/context.cpp gl/list_upload.cpp gl/near_gpu.cpp gl/painter.cpp)
  target_link_libraries(rasterfeed_gl_painter
    PUBLIC rasterfeed_draw_list
    PRIVATE rasterfeed_shaders GLEW::GLEW OpenGL::OpenGL OpenGL::EGL)
  target_compile_definitions(rasterfeed_gl_painter PRIVATE GLEW_NO_GLU)
  if(RASTERFEED_CUDA)
    target_sources(rasterfeed_gl_painter PRIVATE gl/cuda_link.cpp)
    target_link_libraries(rasterfeed_gl_painter PRIVATE rasterfeed_cuda)
  else()
    target_sources(rasterfeed_gl_painter PRIVATE gl/cuda_link_absent.cpp)
  endif()
  rasterfeed_add_helper(rasterfeed-gl gl/backend.cpp gl/main.cpp)
  target_link_libraries(rasterfeed-gl PRIVATE rasterfeed_gl_painter rasterfeed_worker)
  rasterfeed_add_helper(rasterfeed-probe-gl probe/gl.cpp)
  target_link_libraries(rasterfeed-probe-gl PRIVATE rasterfeed_gl_painter GLEW::GLEW OpenGL::OpenGL OpenGL::EGL)
  target_compile_definitions(rasterfeed-probe-gl PRIVATE GLEW_NO_GLU)
endif()

# Apart from the GL probe, which cannot even start where EGL's library is missing.
if(RASTERFEED_CUDA)
  rasterfeed_add_helper(rasterfeed-probe-cuda probe/cuda.cpp)
  target_link_libraries(rasterfeed-probe-cuda PRIVATE rasterfeed_cuda)
endif()
