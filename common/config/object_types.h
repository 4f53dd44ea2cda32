#pragma once

#include <array>
#include <string_view>

#include "rasterfeed/config.h"

namespace rasterfeed {

inline constexpr std::array<std::string_view, 5> object_type_names = {"TYPE_UNSET", "TYPE_VEHICLE", "TYPE_PEDESTRIAN",
                                                                      "TYPE_CYCLIST", "TYPE_OTHER"};

/// Waymo's type for one of l5kit's classes.
constexpr ObjectType object_type_of(AgentClass agent_class) {
  using enum AgentClass;
  if (agent_class >= car && agent_class <= other_vehicle) return ObjectType::vehicle;
  if (agent_class >= bicycle && agent_class <= motorcyclist) return ObjectType::cyclist;
  if (agent_class == pedestrian) return ObjectType::pedestrian;
  return agent_class == not_set ? ObjectType::unset : ObjectType::other;
}

}  // namespace rasterfeed
