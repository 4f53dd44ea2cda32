#include "consumer/rollout/agent_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/base/limits.h"
#include "consumer/rollout/episode.h"

namespace rasterfeed {

std::string fault_of(const Pose& pose) {
  const auto is_valid = [](double value) { return std::abs(value) <= limits::metres_from_origin; };
  if (is_valid(pose.x) && is_valid(pose.y) && is_valid(pose.yaw)) return {};
  return fmt::format("has the position ({}, {}) and the yaw {}; give finite numbers of at most {:g}", pose.x, pose.y,
                     pose.yaw, limits::metres_from_origin);
}

std::string fault_of(const Agent& agent) {
  if (!std::ranges::all_of(agent.extent, [](float side) { return std::abs(side) <= limits::box_metres; })) {
    return fmt::format("has the extent ({}, {}, {}); give finite metres of at most {}", agent.extent[0],
                       agent.extent[1], agent.extent[2], limits::box_metres);
  }
  if (agent.agent_class > AgentClass::research_dontcare) {
    return fmt::format("has the class {}; give one of l5kit's 17 labels", static_cast<int>(agent.agent_class));
  }
  if (std::isnan(agent.probability)) return "has a probability that is not a number; give one from 0 to 1";
  return fault_of(agent.pose);
}

std::string fault_of_distance(const Episode& episode, std::uint64_t frame, const Pose& pose) {
  const std::optional<Point> recorded = episode.recorded_place(frame);
  const double metres = recorded ? std::hypot(pose.x - recorded->x, pose.y - recorded->y) : 0;
  if (!(metres > limits::metres_from_recording)) return {};
  return fmt::format("is at ({}, {}), {:.0f} m from where the frame was recorded; give world coordinates within {} m",
                     pose.x, pose.y, metres, limits::metres_from_recording);
}

std::string name_of_track(std::int64_t track_id) {
  return track_id == ego_track_id ? "the ego" : fmt::format("track {}", track_id);
}

}  // namespace rasterfeed
