rasterfeed_part(
  SOURCES ancestors.cpp archive.cpp bus_errors.cpp cores.cpp files.cpp process.cpp ranks.cpp resources.cpp
          thread_pool.cpp urls.cpp
  USES common/base
  LIBRARIES ${CMAKE_DL_LIBS})
