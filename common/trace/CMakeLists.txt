rasterfeed_part(
  SOURCES trace.cpp
  USES common/os
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(RASTERFEED_CUDA)
  # NVTX is headers alone, and does nothing until a profiler attaches.
  target_compile_definitions(rasterfeed_common_trace PRIVATE RASTERFEED_HAS_TOOLKIT)
  target_include_directories(rasterfeed_common_trace SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
