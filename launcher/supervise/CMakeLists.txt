rasterfeed_part(COLD
  SOURCES plan.cpp renderer_process.cpp restart_policy.cpp supervisor.cpp
  USES common/ipc launcher/schedule)
