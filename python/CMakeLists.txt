execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE no_nanobind)
if(no_nanobind)
  message(FATAL_ERROR "nanobind is missing; run `${Python_EXECUTABLE} -m pip install nanobind`")
endif()
find_package(nanobind CONFIG REQUIRED)

add_subdirectory(polylines)

set(package ${CMAKE_CURRENT_BINARY_DIR}/rasterfeed)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS
  native/arrays.cpp native/dataset.cpp native/loader.cpp native/logs.cpp native/module.cpp native/options.cpp
  native/perturbation.cpp native/progress.cpp native/rollout.cpp native/rules.cpp native/tables.cpp
  native/config.cpp native/live.cpp native/polylines.cpp native/sample_reader.cpp native/waymo_submission.cpp
  native/episode.cpp native/simulator.cpp native/workers.cpp)
target_link_libraries(_native PRIVATE rasterfeed)
rasterfeed_use(_native PRIVATE consumer/locate consumer/rules formats producer/sample/edits producer/sources/scenario
               python/polylines)
# Only the header of the dataset's internals is wanted. Their code is in the library.
target_include_directories(_native PRIVATE $<TARGET_PROPERTY:rasterfeed_consumer_dataset,INTERFACE_INCLUDE_DIRECTORIES>)
# The module takes only these parts' headers. Any code that it needs of them is in the shared library.
foreach(part consumer_live consumer_loader consumer_order consumer_read consumer_rollout consumer_simulator
             producer_sources_formats)
  target_include_directories(_native PRIVATE ${PROJECT_BINARY_DIR}/parts/rasterfeed_${part})
endforeach()
target_compile_definitions(_native PRIVATE RASTERFEED_VERSION="${PROJECT_VERSION}")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _native DESTINATION . COMPONENT runtime)

if(RASTERFEED_LICENSES)
  # The module holds nanobind's code, and the hash map that nanobind bundles, whose licence is its header's first comment.
  file(GLOB_RECURSE nanobind_license ${nanobind_ROOT}/../../nanobind-*.dist-info/LICENSE)
  install(FILES ${nanobind_license} DESTINATION licenses/nanobind COMPONENT runtime)
  file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h header)
  string(REGEX REPLACE "\\*/.*" "*/\n" comment "${header}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin_map/LICENSE "${comment}")
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/robin_map DESTINATION licenses COMPONENT runtime)
endif()

# mypy checks the Python source against this stub, and the wheel ships it.
nanobind_add_stub(rasterfeed_stub MODULE _native OUTPUT ${package}/_native.pyi PYTHON_PATH ${package} DEPENDS _native
                  INCLUDE_PRIVATE)
install(FILES ${package}/_native.pyi DESTINATION . COMPONENT runtime)

# Links make the build tree importable, with PYTHONPATH=BUILD/python.
file(MAKE_DIRECTORY ${package})
file(GLOB linked ${package}/*)
foreach(link IN LISTS linked)
  if(NOT EXISTS ${link})  # Its source has been deleted.
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB entries CONFIGURE_DEPENDS rasterfeed/*)
list(REMOVE_ITEM entries ${CMAKE_CURRENT_SOURCE_DIR}/rasterfeed/__pycache__)
foreach(entry IN LISTS entries ITEMS ${PROJECT_BINARY_DIR}/bin)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
