rasterfeed_sources_in(sources . feed os sample stats store)
add_library(rasterfeed_common STATIC config/config.cpp ${sources})
target_include_directories(rasterfeed_common PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(rasterfeed_common
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::zmq PkgConfig::xxhash Boost::headers nlohmann_json::nlohmann_json
          rt ${CMAKE_DL_LIBS})

# Objects, because the consumer library exports load_config without calling it.
add_library(rasterfeed_config_reader OBJECT config/config_reader.cpp config/yaml_section.cpp)
target_link_libraries(rasterfeed_config_reader PUBLIC rasterfeed_common PkgConfig::yaml)

if(RASTERFEED_CUDA)
  # NVTX is headers alone, and does nothing until a profiler attaches.
  set_source_files_properties(stats/trace.cpp PROPERTIES
    COMPILE_DEFINITIONS RASTERFEED_HAS_TOOLKIT INCLUDE_DIRECTORIES "${CUDAToolkit_INCLUDE_DIRS}")
  add_library(rasterfeed_cuda STATIC cuda/cuda.cpp)
  target_link_libraries(rasterfeed_cuda PUBLIC rasterfeed_common CUDA::cudart_static)
endif()
