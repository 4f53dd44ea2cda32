rasterfeed_part(
  SOURCES archive.cpp cgroup.cpp cores.cpp files.cpp process.cpp resources.cpp thread_pool.cpp
  USES common/base
  LIBRARIES ${CMAKE_DL_LIBS})
