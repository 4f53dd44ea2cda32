rasterfeed_part(
  SOURCES buffer.cpp context.cpp list_upload.cpp near_gpu.cpp painter.cpp
  USES common/protocol producer/draw_list
  LIBRARIES rasterfeed_shaders ${gl_targets})
if(RASTERFEED_PORTABLE)
  target_sources(rasterfeed_producer_gl PRIVATE egl_library.cpp)
  set_source_files_properties(egl_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_compile_definitions(rasterfeed_producer_gl PUBLIC GLEW_NO_GLU)
if(RASTERFEED_CUDA)
  target_sources(rasterfeed_producer_gl PRIVATE cuda_link.cpp)
  rasterfeed_use(rasterfeed_producer_gl PRIVATE common/cuda)
else()
  target_sources(rasterfeed_producer_gl PRIVATE cuda_link_absent.cpp)
endif()
rasterfeed_add_helper(rasterfeed-gl backend.cpp main.cpp)
rasterfeed_use(rasterfeed-gl PRIVATE producer/gl producer/worker)
