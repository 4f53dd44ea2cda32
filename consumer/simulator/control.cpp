#include "consumer/simulator/control.h"

#include <algorithm>
#include <cmath>

#include "consumer/rollout/episode.h"
#include "consumer/simulator/dynamics.h"
#include "consumer/simulator/geometry.h"
#include "consumer/simulator/path.h"

namespace rasterfeed::sim {
namespace {

/// Whether a vehicle makes a fair task. One that is parked would be at its goal from the start. One that has only just
/// appeared has no speed yet, and one that faces against its own motion has been detected the wrong way round.
/// A tiny box is only a piece of a car.
bool goes_somewhere(const EpisodeState& state, const AgentRow& row) {
  constexpr double least_metres = 5;
  constexpr double least_length = 1.5;
  if (row.extent[0] < least_length) return false;
  const Path* const path = state.paths->find(row.track);
  if (path == nullptr || norm(position_of(path->goal().pose) - Point{row.x, row.y}) < least_metres) return false;
  if (state.frame > 0 && std::isnan(recorded_pose(*state.episode, row.track, state.frame - 1).x)) return false;
  return dot(direction_of(row.yaw), position_of(path->pose_at(least_metres)) - Point{row.x, row.y}) > 0;
}

/// `row` is null for the ego.
bool is_wanted(const EpisodeState& state, const AgentRow* row, const Settings& settings) {
  const Episode& episode = *state.episode;
  const OpenSource& source = *episode.source().open;
  const std::uint32_t track = row != nullptr ? row->track : episode.ego_track();
  if (settings.control == Control::mask) {
    return track != no_track &&
           settings.masks[episode.list_index()].at(source.scenes.scene_tracks[episode.scene()].begin + track);
  }
  // Lyft marks no tracks, and its benchmark scores all that it can but the ego.
  if (settings.control == Control::scored && source.scenarios) return episode.role_of(track) != TrackRole::context;
  if (row == nullptr) return settings.control != Control::scored;
  return is_motor_vehicle(row->agent_class) && (!state.paths || goes_somewhere(state, *row));
}

/// Without the frame before, the speed is the one that the source measured, or else 0. A later frame would leak.
/// An agent with a goal is told of its future anyway, and could not reach that goal if it began at a standstill.
void take_recorded_motion(const Episode& episode, std::uint64_t frame, ControlledAgent& agent) {
  const Pose now = agent.recorded;
  if (const Pose before = frame > 0 ? recorded_pose(episode, agent.track, frame - 1) : Pose{NAN};
      std::isfinite(before.x + before.y + before.yaw)) {
    agent.now = motion_between(before, now, episode.seconds_before(frame));
    agent.before = {before, agent.now.speed};
    return;
  }
  const auto [x, y] = episode.entry_velocity(frame, agent.track);
  Point velocity = std::isfinite(x + y) ? Point{x, y} : Point{};
  if (agent.path != nullptr && velocity == Point{}) {
    const Path::Corner& start = agent.path->corner_before(0);
    velocity = start.direction * start.speed;
  }
  agent.before = agent.now = {now, dot(velocity, direction_of(now.yaw))};
}

}  // namespace

Pose recorded_pose(const Episode& episode, std::uint32_t track, std::uint64_t frame) {
  if (track == episode.ego_track()) return episode.ego_pose(frame, Episode::Version::recorded);
  const std::optional<AgentRow> row = episode.find_row(frame, track, Episode::Version::recorded);
  return row ? Pose{row->x, row->y, row->yaw} : Pose{NAN, NAN, NAN};
}

std::vector<ControlledAgent> choose_agents(const EpisodeState& state, const Settings& settings) {
  const Episode& episode = *state.episode;
  const std::uint64_t frame = state.frame;
  std::vector<ControlledAgent> agents;
  const Rollout::Ego ego = episode.ego(frame, Episode::Version::recorded);
  const bool has_ego = std::isfinite(ego.pose.x);
  if (has_ego && is_wanted(state, nullptr, settings)) {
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
      if (!std::isfinite(row.x + row.y + row.yaw) || !is_wanted(state, &row, settings)) continue;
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
  for (ControlledAgent& agent : agents) {
    if (state.paths) agent.path = state.paths->find(agent.track);
    take_recorded_motion(episode, frame, agent);
  }
  return agents;
}

}  // namespace rasterfeed::sim
