#include "consumer/simulator/control.h"

#include <algorithm>
#include <cmath>

#include "consumer/rollout/episode.h"
#include "consumer/simulator/dynamics.h"

namespace rasterfeed::sim {
namespace {

bool is_wanted(const Episode& episode, std::uint32_t track, AgentClass agent_class, Control control) {
  if (control == Control::scored) return episode.role_of(track) != TrackRole::context;
  const bool is_vehicle = agent_class >= AgentClass::car && agent_class <= AgentClass::other_vehicle;
  return track == episode.ego_track() || (control == Control::vehicles && is_vehicle);
}

/// Without the frame before, the speed is the one that the source measured, or else 0. A later frame would leak.
void take_recorded_motion(const Episode& episode, std::uint64_t frame, ControlledAgent& agent) {
  const Pose now = agent.recorded;
  if (const Pose before = frame > 0 ? recorded_pose(episode, agent.track, frame - 1) : Pose{NAN};
      std::isfinite(before.x + before.y + before.yaw)) {
    agent.now = motion_between(before, now, episode.seconds_before(frame));
    agent.before = {before, agent.now.speed};
    return;
  }
  const auto [x, y] = episode.entry_velocity(frame, agent.track);
  agent.before = agent.now = {now, std::isfinite(x + y) ? x * std::cos(now.yaw) + y * std::sin(now.yaw) : 0};
}

}  // namespace

Pose recorded_pose(const Episode& episode, std::uint32_t track, std::uint64_t frame) {
  if (track == episode.ego_track()) return episode.ego_pose(frame, Episode::Version::recorded);
  const std::optional<AgentRow> row = episode.find_row(frame, track, Episode::Version::recorded);
  return row ? Pose{row->x, row->y, row->yaw} : Pose{NAN, NAN, NAN};
}

std::vector<ControlledAgent> choose_agents(const Episode& episode, std::uint64_t frame, const Settings& settings) {
  std::vector<ControlledAgent> agents;
  const Rollout::Ego ego = episode.ego(frame, Episode::Version::recorded);
  const bool has_ego = std::isfinite(ego.pose.x);
  if (has_ego && is_wanted(episode, episode.ego_track(), AgentClass::car, settings.control)) {
    const auto [length, width, height] = ego.extent;
    agents.push_back({.track = episode.ego_track(),
                      .track_id = ego_track_id,
                      .extent = {float(length), float(width), float(height)},
                      .agent_class = AgentClass::car,
                      .recorded = ego.pose});
  }
  if (settings.control != Control::ego) {
    const auto first_other = std::ssize(agents);
    for (const AgentRow& row : episode.rows(frame, Episode::Version::edited)) {
      if (row.track == episode.ego_track() || !episode.is_observed(row.probability)) continue;
      if (!is_wanted(episode, row.track, row.agent_class, settings.control)) continue;
      if (!std::isfinite(row.x + row.y + row.yaw)) continue;
      if (std::ranges::count(agents, row.track, &ControlledAgent::track) > 0) continue;
      agents.push_back({.track = row.track,
                        .track_id = episode.id_of(row.track),
                        .extent = row.extent,
                        .agent_class = row.agent_class,
                        .recorded = {row.x, row.y, row.yaw}});
    }
    const auto distance = [&](const ControlledAgent& agent) {
      return std::hypot(agent.recorded.x - ego.pose.x, agent.recorded.y - ego.pose.y);
    };
    if (has_ego) std::ranges::stable_sort(agents.begin() + first_other, agents.end(), {}, distance);
    if (std::ssize(agents) > settings.agents) agents.erase(agents.begin() + settings.agents, agents.end());
  }
  for (ControlledAgent& agent : agents) take_recorded_motion(episode, frame, agent);
  return agents;
}

}  // namespace rasterfeed::sim
