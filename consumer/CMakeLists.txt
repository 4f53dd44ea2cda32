# The objects apart from the library, so that tests can reach what it does not export.
rasterfeed_sources_in(sources . host)
add_library(rasterfeed_consumer OBJECT ${sources})
target_include_directories(rasterfeed_consumer PUBLIC include)
target_link_libraries(rasterfeed_consumer PUBLIC rasterfeed_common PRIVATE nlohmann_json::nlohmann_json)
rasterfeed_use_highway(rasterfeed_consumer)
if(RASTERFEED_CUDA)
  target_sources(rasterfeed_consumer PRIVATE cuda/assembler.cpp cuda/expand.cu cuda/pools.cpp)
  target_link_libraries(rasterfeed_consumer PUBLIC rasterfeed_cuda)
else()
  target_sources(rasterfeed_consumer PRIVATE cuda/absent.cpp)
endif()

add_library(rasterfeed SHARED)
add_library(rasterfeed::rasterfeed ALIAS rasterfeed)
target_link_libraries(rasterfeed PRIVATE rasterfeed_consumer rasterfeed_config_reader)
target_include_directories(rasterfeed INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common/include>
  $<INSTALL_INTERFACE:include>)
target_compile_features(rasterfeed INTERFACE cxx_std_20)
target_link_options(rasterfeed PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
get_property(helpers GLOBAL PROPERTY RASTERFEED_HELPERS)
add_dependencies(rasterfeed ${helpers})

install(TARGETS rasterfeed EXPORT rasterfeed LIBRARY DESTINATION lib COMPONENT runtime)
install(DIRECTORY include/ ${PROJECT_SOURCE_DIR}/common/include/ DESTINATION include COMPONENT development)
install(EXPORT rasterfeed NAMESPACE rasterfeed:: FILE rasterfeedConfig.cmake DESTINATION lib/cmake/rasterfeed
        COMPONENT development)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(rasterfeedConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rasterfeedConfigVersion.cmake DESTINATION lib/cmake/rasterfeed
        COMPONENT development)
