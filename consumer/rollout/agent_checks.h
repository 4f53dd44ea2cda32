#pragma once

#include <string>

#include "rasterfeed/agent.h"

/// Checks of the agents that a simulator or a car reports. Each returns the end of an error message, or "" if valid.
namespace rasterfeed {

std::string fault_of(const Pose& pose);
/// Includes the check of the pose.
std::string fault_of(const Agent& agent);

class Episode;
/// Without this check, a policy that has diverged would go on silently and see only empty pictures.
std::string fault_of_distance(const Episode& episode, std::uint64_t frame, const Pose& pose);

/// "the ego" or "track 7".
std::string name_of_track(std::int64_t track_id);

}  // namespace rasterfeed
