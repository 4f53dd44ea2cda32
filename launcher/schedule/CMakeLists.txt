rasterfeed_part(SOURCES backlog.cpp scheduler.cpp USES launcher/share)
