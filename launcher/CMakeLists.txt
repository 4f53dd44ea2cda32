add_library(rasterfeed_launcher STATIC launcher.cpp plan.cpp renderer_process.cpp scheduler.cpp supervisor.cpp)
target_link_libraries(rasterfeed_launcher PUBLIC rasterfeed_common)
rasterfeed_add_helper(rasterfeed-launcher main.cpp)
target_link_libraries(rasterfeed-launcher PRIVATE rasterfeed_launcher)
