add_library(rasterfeed_common STATIC
  config/config.cpp
  feed/control_socket.cpp feed/launch_options.cpp feed/launcher_folder.cpp feed/messages.cpp feed/ring.cpp feed/side_socket.cpp
  os/cores.cpp os/files.cpp os/process.cpp os/thread_pool.cpp
  sample/record.cpp
  store/columns.cpp
  fail.cpp log.cpp)
target_include_directories(rasterfeed_common PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(rasterfeed_common
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::zmq PkgConfig::xxhash Boost::headers nlohmann_json::nlohmann_json
          rt ${CMAKE_DL_LIBS})

# Objects, because the consumer library exports load_config without calling it.
add_library(rasterfeed_config_reader OBJECT config/config_reader.cpp config/yaml_section.cpp)
target_link_libraries(rasterfeed_config_reader PUBLIC rasterfeed_common PkgConfig::yaml)

if(RASTERFEED_CUDA)
  add_library(rasterfeed_cuda STATIC cuda/cuda.cpp)
  target_link_libraries(rasterfeed_cuda PUBLIC rasterfeed_common CUDA::cudart_static)
endif()
