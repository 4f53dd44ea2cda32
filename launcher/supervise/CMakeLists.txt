rasterfeed_part(
  SOURCES plan.cpp renderer_process.cpp supervisor.cpp
  USES common/ipc launcher/schedule)
