rasterfeed_part(
  SOURCES control.cpp dynamics.cpp frame_rules.cpp nearby_cars.cpp simulator.cpp starts.cpp step.cpp
  USES consumer/rollout consumer/rules)
