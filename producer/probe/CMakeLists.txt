if(RASTERFEED_GL)
  rasterfeed_add_helper(rasterfeed-probe-gl gl.cpp)
  rasterfeed_use(rasterfeed-probe-gl PRIVATE common/ipc producer/gl)
  target_link_libraries(rasterfeed-probe-gl PRIVATE ${gl_targets})
endif()

# Separate from the GL probe, which cannot even start where EGL's library is missing.
if(RASTERFEED_CUDA)
  rasterfeed_add_helper(rasterfeed-probe-cuda cuda.cpp kernel.cu)
  rasterfeed_use(rasterfeed-probe-cuda PRIVATE common/cuda common/ipc)
endif()
