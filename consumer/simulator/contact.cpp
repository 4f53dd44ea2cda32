#include "consumer/simulator/contact.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "consumer/simulator/geometry.h"
#include "consumer/simulator/path.h"

namespace rasterfeed::sim {
namespace {

using Box = rules::Vehicle;

Box box_of(const Pose& pose, const Extent& extent) { return {position_of(pose), pose.yaw, extent[0], extent[1]}; }

Pose pose_in(const Agents& agents, std::size_t row) {
  return {agents.centroids[row].x, agents.centroids[row].y, agents.yaws[row]};
}

/// How many metres one box would have to move to be clear of the other. It is negative if they are apart.
double overlap_of(const Box& one, const Box& other) {
  const auto seen_by = [](const Box& own, const Box& seen) {
    const auto [ahead, aside] = seen_from(own.centre, direction_of(own.yaw), seen.centre);
    const double along = std::abs(std::cos(seen.yaw - own.yaw));
    const double across = std::abs(std::sin(seen.yaw - own.yaw));
    return std::min((own.length + along * seen.length + across * seen.width) / 2 - std::abs(ahead),
                    (own.width + across * seen.length + along * seen.width) / 2 - std::abs(aside));
  };
  return std::min(seen_by(one, other), seen_by(other, one));
}

/// Whether the recording shows that this overlap with another track is a detector's fault. The ego's box is exact.
bool is_forgiven(const EpisodeState& state, const ControlledAgent& agent, std::uint32_t other_track, double overlap) {
  constexpr double noise_metres = 0.5;
  constexpr double parted_metres = 1;
  constexpr double brief_seconds = 1.5;
  const Episode& episode = *state.episode;
  if (agent.track == episode.ego_track() || other_track == episode.ego_track()) return false;
  const World& world = episode.recorded_world();
  const Agents& agents = world.scene().agents;
  const std::uint64_t first_frame = agent.path->sightings().front().frame;
  Rows seen{state.last_frame + 1, 0};
  double least = INFINITY;
  double most = -INFINITY;
  for (std::uint64_t frame = first_frame; frame <= state.last_frame; ++frame) {
    const std::optional<std::uint64_t> row = world.find_row(other_track, world.rows_in(frame));
    if (!row || !episode.is_observed(agents.probabilities[*row])) continue;
    seen = {std::min(seen.begin, frame), frame + 1};
    const std::span<const Path::Sighting> own = agent.path->sightings_from(frame);
    if (own.empty() || own[0].frame != frame) continue;
    const double recorded =
        overlap_of(box_of(own[0].pose, agent.extent), box_of(pose_in(agents, *row), agents.extents[*row]));
    least = std::min(least, recorded);
    most = std::max(most, recorded);
  }
  if (most < 0) return false;
  // A second box of the same car is soon gone, or else it never parts from the first.
  const bool is_brief = seen.size() <= state.last_frame - first_frame &&
                        state.paths->seconds_at(seen.end - 1) - state.paths->seconds_at(seen.begin) < brief_seconds;
  if (is_brief || (most > noise_metres && least > -parted_metres)) return true;
  // Any other track is a real neighbour. The agent may graze it about as the recording did, but not drive into it.
  return overlap <= std::min(most + 0.1, noise_metres);
}

/// In a long step, as at 2 Hz, a car can pass right through another without touching it in either frame.
std::optional<rules::Side> contact_between_frames(const EpisodeState& state, const ControlledAgent& agent) {
  constexpr double longest_seconds = 0.15;
  constexpr double top_speed = 60;
  constexpr double most_parts = 64;
  const Episode& episode = *state.episode;
  const double seconds = episode.seconds_before(state.frame);
  const Point place = position_of(agent.now.pose);
  const double metres = norm(place - position_of(agent.before.pose));
  const double wanted = std::max(seconds / longest_seconds, metres / std::max<double>(agent.extent[0], 1.5));
  if (!(wanted > 1)) return std::nullopt;
  const int parts = static_cast<int>(std::min(std::ceil(wanted), most_parts));

  static thread_local AgentColumns scratch_before;
  static thread_local AgentColumns scratch_now;
  const Agents before = episode.agents(state.frame - 1, true, scratch_before);
  const Agents now = episode.agents(state.frame, true, scratch_now);
  const auto level_of = [&](std::uint32_t track, const Pose& pose) {
    return rules::Level(episode.recorded_world(), track, state.frame, position_of(pose));
  };
  std::optional<rules::Side> side;
  int first_part = parts;
  for (std::size_t row = 0; row < now.size(); ++row) {
    const std::uint32_t track = now.tracks[row];
    const double reach = metres + top_speed * seconds + agent.extent[0] + now.extents[row][0];
    if (track == agent.track || !episode.is_observed(now.probabilities[row])) continue;
    if (norm(now.centroids[row] - place) > reach) continue;
    const auto earlier = static_cast<std::size_t>(std::ranges::find(before.tracks, track) - before.tracks.begin());
    if (earlier == before.size()) continue;
    for (int part = 1; part < first_part; ++part) {
      const double share = static_cast<double>(part) / parts;
      const Pose own = pose_between(agent.before.pose, agent.now.pose, share);
      const Pose other = pose_between(pose_in(before, earlier), pose_in(now, row), share);
      const Box box = box_of(own, agent.extent);
      const Point centre = position_of(other);
      const auto yaw = static_cast<float>(other.yaw);
      const auto hit = rules::first_collision(box, {&centre, 1}, {&yaw, 1}, now.extents.subspan(row, 1));
      if (!hit || !level_of(agent.track, own).is_shared_with(level_of(track, other))) continue;
      if (is_forgiven(state, agent, track, overlap_of(box, box_of(other, now.extents[row])))) continue;
      side = hit->side;
      first_part = part;
    }
  }
  return side;
}

}  // namespace

std::optional<rules::Side> contact_of(const EpisodeState& state, const ControlledAgent& agent,
                                      FrameRules& frame_rules) {
  if (const std::optional<rules::Side> side = contact_between_frames(state, agent)) return side;
  const Box box = box_of(agent.now.pose, agent.extent);
  std::vector<std::uint32_t> forgiven;
  while (const auto hit = frame_rules.collision(agent.track, box, forgiven)) {
    const std::optional<AgentRow> row = state.episode->find_row(state.frame, hit->track, Episode::Version::edited);
    if (!row ||
        !is_forgiven(state, agent, hit->track, overlap_of(box, box_of({row->x, row->y, row->yaw}, row->extent))))
      return hit->side;
    forgiven.push_back(hit->track);
  }
  return std::nullopt;
}

}  // namespace rasterfeed::sim
