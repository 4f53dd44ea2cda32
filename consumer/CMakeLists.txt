add_subdirectory(locate)
add_subdirectory(dataset)
add_subdirectory(order)
add_subdirectory(stats)
add_subdirectory(assemble)
add_subdirectory(assemble/host)
add_subdirectory(assemble/cuda)
add_subdirectory(feed)
add_subdirectory(loader)
add_subdirectory(read)
add_subdirectory(rollout)
add_subdirectory(live)
add_subdirectory(rules)
add_subdirectory(simulator)

# The parts that define the public API are linked whole, because nothing within the library calls that API.
add_library(rasterfeed SHARED
  $<TARGET_OBJECTS:rasterfeed_formats> $<TARGET_OBJECTS:rasterfeed_consumer_assemble>
  $<TARGET_OBJECTS:rasterfeed_consumer_dataset> $<TARGET_OBJECTS:rasterfeed_consumer_loader>
  $<TARGET_OBJECTS:rasterfeed_consumer_read> $<TARGET_OBJECTS:rasterfeed_consumer_rollout>
  $<TARGET_OBJECTS:rasterfeed_consumer_live> $<TARGET_OBJECTS:rasterfeed_consumer_simulator>)
add_library(rasterfeed::rasterfeed ALIAS rasterfeed)
rasterfeed_use(rasterfeed PRIVATE consumer/live consumer/simulator)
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
