#pragma once

#include <string>

#include "rasterfeed/agent.h"

/// Checks of what a simulator or a car says of an agent. Each gives the end of a message, or nothing if all is well.
namespace rasterfeed {

std::string fault_of(const Pose& pose);
/// It also checks the pose.
std::string fault_of(const Agent& agent);

/// "the ego" or "track 7".
std::string name_of_track(std::int64_t track_id);

}  // namespace rasterfeed
