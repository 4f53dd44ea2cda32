rasterfeed_part(COLD
  SOURCES bench.cpp cache.cpp command_line.cpp demo.cpp doctor.cpp export.cpp input.cpp loader_flags.cpp
          npy.cpp picture.cpp prepare.cpp preview.cpp raster_panels.cpp serve.cpp sheet.cpp sketch_panel.cpp stats.cpp
          doctor/data.cpp doctor/gpu_survey.cpp doctor/gpu_verdicts.cpp doctor/host.cpp
  USES consumer/locate consumer/stats demo formats launcher producer/sources
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::png)
set_target_properties(rasterfeed_cli PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(RASTERFEED_CUDA)
  target_sources(rasterfeed_cli PRIVATE gpu.cpp)
  rasterfeed_use(rasterfeed_cli PRIVATE common/cuda)
else()
  target_sources(rasterfeed_cli PRIVATE gpu_absent.cpp)
endif()
target_compile_definitions(rasterfeed_cli PRIVATE RASTERFEED_VERSION="${PROJECT_VERSION}"
  RASTERFEED_WITH_CUDA=$<BOOL:${RASTERFEED_CUDA}> RASTERFEED_WITH_GL=$<BOOL:${RASTERFEED_GL}>)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(rasterfeed_program main.cpp)
set_target_properties(rasterfeed_program PROPERTIES OUTPUT_NAME rasterfeed INSTALL_RPATH "$ORIGIN/../lib")
rasterfeed_use(rasterfeed_program PRIVATE cli)
target_link_libraries(rasterfeed_program PRIVATE rasterfeed)
install(TARGETS rasterfeed_program DESTINATION bin COMPONENT runtime)
