rasterfeed_part(SOURCES aliases.cpp cgroup.cpp fail.cpp log.cpp shortage.cpp LIBRARIES ${spdlog_target})
target_include_directories(rasterfeed_common_base PUBLIC ../include)
target_link_libraries(rasterfeed_common_base PUBLIC Boost::headers ${fmt_target} Threads::Threads)
