rasterfeed_part(
  SOURCES ancestors.cpp archive.cpp cores.cpp files.cpp process.cpp ranks.cpp resources.cpp thread_pool.cpp
  USES common/base
  LIBRARIES ${CMAKE_DL_LIBS})
