rasterfeed_part(COLD
  SOURCES bottleneck.cpp formats.cpp gpus.cpp meter.cpp query.cpp summary.cpp
  USES common/ipc common/trace
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
