rasterfeed_part(
  SOURCES bicycle.cpp contact.cpp control.cpp dynamics.cpp expert.cpp frame_rules.cpp journey.cpp nearby_cars.cpp
          path.cpp simulator.cpp starts.cpp step.cpp traffic.cpp
  USES consumer/rollout consumer/rules producer/sample/route)
