rasterfeed_part(
  SOURCES archive.cpp cores.cpp files.cpp process.cpp resources.cpp thread_pool.cpp
  USES common/base
  LIBRARIES ${CMAKE_DL_LIBS})
