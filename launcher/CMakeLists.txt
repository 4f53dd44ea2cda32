add_subdirectory(share)
add_subdirectory(schedule)
add_subdirectory(supervise)

rasterfeed_part(
  SOURCES descriptor_budget.cpp launcher.cpp sharing.cpp trainer.cpp
  USES common/trace launcher/supervise)

rasterfeed_add_helper(rasterfeed-launcher main.cpp)
rasterfeed_use(rasterfeed-launcher PRIVATE launcher)
