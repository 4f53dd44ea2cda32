add_library(rasterfeed_cli_support STATIC doctor/gpu_verdicts.cpp doctor/host.cpp npy.cpp)
target_link_libraries(rasterfeed_cli_support PUBLIC rasterfeed_common)
target_include_directories(rasterfeed_cli_support PUBLIC ${PROJECT_SOURCE_DIR}/consumer/include)
if(RASTERFEED_CUDA)
  target_sources(rasterfeed_cli_support PRIVATE gpu.cpp)
  target_link_libraries(rasterfeed_cli_support PRIVATE rasterfeed_cuda)
else()
  target_sources(rasterfeed_cli_support PRIVATE gpu_absent.cpp)
endif()

rasterfeed_sources_in(sources . doctor)
list(FILTER sources EXCLUDE REGEX "/(npy|gpu|gpu_absent|gpu_verdicts|host)\\.cpp$")
add_executable(rasterfeed_cli main.cpp ${sources})
set_target_properties(rasterfeed_cli PROPERTIES OUTPUT_NAME rasterfeed INSTALL_RPATH "$ORIGIN/../lib")
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS RASTERFEED_VERSION="${PROJECT_VERSION}"
                            COMPILE_OPTIONS -O0)
set_source_files_properties(doctor/gpu_survey.cpp PROPERTIES COMPILE_DEFINITIONS
  "RASTERFEED_WITH_CUDA=$<BOOL:${RASTERFEED_CUDA}>;RASTERFEED_WITH_GL=$<BOOL:${RASTERFEED_GL}>")
target_link_libraries(rasterfeed_cli PRIVATE
  rasterfeed rasterfeed_cli_support rasterfeed_demo rasterfeed_launcher rasterfeed_sources PkgConfig::png)
install(TARGETS rasterfeed_cli DESTINATION bin COMPONENT runtime)
