# The build tree and the install tree have the same layout, because the library finds its helpers by relative path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A program that rasterfeed starts itself.
function(rasterfeed_add_helper name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/rasterfeed)
  install(TARGETS ${name} DESTINATION libexec/rasterfeed COMPONENT runtime)
  set_property(GLOBAL APPEND PROPERTY RASTERFEED_HELPERS ${name})
endfunction()
