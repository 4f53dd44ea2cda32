add_library(rasterfeed_cli_support STATIC npy.cpp)
target_link_libraries(rasterfeed_cli_support PUBLIC rasterfeed_common)
target_include_directories(rasterfeed_cli_support PUBLIC ${PROJECT_SOURCE_DIR}/consumer/include)
if(RASTERFEED_CUDA)
  target_sources(rasterfeed_cli_support PRIVATE gpu.cpp)
  target_link_libraries(rasterfeed_cli_support PRIVATE rasterfeed_cuda)
else()
  target_sources(rasterfeed_cli_support PRIVATE gpu_absent.cpp)
endif()

rasterfeed_sources_in(sources .)
list(FILTER sources EXCLUDE REGEX "/(npy|gpu|gpu_absent)\\.cpp$")
add_executable(rasterfeed_cli main.cpp ${sources})
set_target_properties(rasterfeed_cli PROPERTIES OUTPUT_NAME rasterfeed INSTALL_RPATH "$ORIGIN/../lib")
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS RASTERFEED_VERSION="${PROJECT_VERSION}"
                            COMPILE_OPTIONS -O0)
target_link_libraries(rasterfeed_cli PRIVATE
  rasterfeed rasterfeed_cli_support rasterfeed_demo rasterfeed_launcher PkgConfig::png)
install(TARGETS rasterfeed_cli DESTINATION bin COMPONENT runtime)
