#include "consumer/simulator/path.h"

#include <algorithm>
#include <cmath>

#include "consumer/simulator/geometry.h"

namespace rasterfeed::sim {

std::span<const Path::Sighting> Path::sightings_from(std::uint64_t frame) const {
  // Most tracks have no gaps.
  const std::uint64_t guess = frame - sightings_.front().frame;
  if (guess < sightings_.size() && sightings_[guess].frame == frame) return sightings().subspan(guess);
  return {std::ranges::lower_bound(sightings_, frame, {}, &Sighting::frame), sightings_.end()};
}

std::span<const Path::Corner> Path::corners_within(double from, double to) const {
  if (corners_.size() == 1) return corners_;
  const Corner* const last = &corners_.back();
  const Corner* const first = std::ranges::upper_bound(corners_.data() + 1, last, from, {}, &Corner::metres) - 1;
  const Corner* end = first + 1;
  while (end < last && end->metres < to) ++end;
  return {first, end + 1};
}

Pose Path::pose_at(double metres) const {
  const std::span<const Corner> corners = corners_within(metres, metres);
  const Corner& from = corners.front();
  const Corner& to = corners.back();
  if (&from == &to) return from.pose;
  const double along = metres - from.metres;
  const double share = std::clamp(along / (to.metres - from.metres), 0.0, 1.0);
  return {from.pose.x + along * from.direction.x, from.pose.y + along * from.direction.y,
          wrapped(from.pose.yaw + share * wrapped(to.pose.yaw - from.pose.yaw))};
}

Path::Place Path::nearest(std::span<const Corner> corners, Point point, double beyond) {
  Place best{corners[0].metres, INFINITY, corners.data()};
  for (std::size_t i = 0; i == 0 || i + 1 < corners.size(); ++i) {
    const Corner& corner = corners[i];
    const double length = corners[std::min(i + 1, corners.size() - 1)].metres - corner.metres;
    const auto [ahead, aside] = seen_from(position_of(corner.pose), corner.direction, point);
    const double along = std::clamp(ahead, 0.0, i + 2 == corners.size() ? length + beyond : length);
    const double square = aside * aside + (ahead - along) * (ahead - along);
    if (square < best.distance) best = {corner.metres + along, square, &corner};
  }
  best.distance = std::sqrt(best.distance);
  return best;
}

Paths::Paths(const Episode& episode, Rows frames, Of tracks) : first_frame_(frames.begin), seconds_{0} {
  const World& world = episode.recorded_world();
  const Agents& agents = world.scene().agents;
  places_.assign(world.scene().track_ids.size() + 1, -1);
  static thread_local std::vector<std::vector<StateRef>> states;  // For each path, those of its sightings.

  const auto add = [&](std::uint32_t track, std::uint64_t frame, StateRef state) {
    std::int32_t& place = places_.at(slot_of(track));
    if (place < 0 && tracks == Of::first_frame && frame > frames.begin) return;
    const auto [position, yaw] = world.state(state);
    if (!std::isfinite(position.x + position.y + yaw)) return;
    if (place < 0) {
      place = static_cast<std::int32_t>(paths_.size());
      paths_.emplace_back().track = track;
      paths_.back().sightings_.reserve(std::min<std::uint64_t>(frames.end - frame, 128));
      states.resize(std::max(states.size(), paths_.size()));
      states[place].clear();
    }
    std::vector<Path::Sighting>& sightings = paths_[place].sightings_;
    if (!sightings.empty() && sightings.back().frame == frame) return;
    sightings.push_back({frame, {position.x, position.y, yaw}, 0});
    states[place].push_back(state);
  };
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    if (frame > frames.begin) seconds_.push_back(seconds_.back() + episode.seconds_before(frame));
    add(episode.ego_track(), frame, {true, frame});
    if (tracks == Of::ego) continue;
    for (auto [row, end] = world.rows_in(frame); row < end; ++row) {
      if (episode.is_observed(agents.probabilities[row])) add(agents.tracks[row], frame, {false, row});
    }
  }

  for (std::size_t place = 0; place < paths_.size(); ++place) {
    Path& path = paths_[place];
    const StateRef middle = states[place][states[place].size() / 2];
    if (middle.ego) {
      const auto [length, width, height] = episode.ego(middle.at, Episode::Version::recorded).extent;
      path.extent = {float(length), float(width), float(height)};
    } else {
      path.extent = agents.extents[middle.at];
      path.agent_class = agents.classes[middle.at];
    }
    trace_line(path, world, states[place]);
  }
}

const Path* Paths::find(std::uint32_t track) const {
  const std::size_t slot = slot_of(track);
  return slot < places_.size() && places_[slot] >= 0 ? &paths_[places_[slot]] : nullptr;
}

void Paths::trace_line(Path& path, const World& world, std::span<const StateRef> states) const {
  constexpr double corner_metres = 1.5;
  constexpr double least_last_metres = 0.5;  // The direction of a shorter segment would be mostly noise.
  std::vector<Path::Sighting>& sightings = path.sightings_;
  std::vector<Path::Corner>& corners = path.corners_;
  const auto ground_at = [&](std::size_t i) { return world.z_of(states[i]) - path.extent[2] / 2; };
  corners.push_back({sightings[0].pose, 0, ground_at(0), 0, direction_of(sightings[0].pose.yaw)});
  std::size_t last = 0;  // The sighting of the latest corner.
  for (std::size_t i = 1; i < sightings.size(); ++i) {
    Path::Corner& from = corners.back();
    sightings[i].metres = from.metres;
    const Point step = position_of(sightings[i].pose) - position_of(from.pose);
    const double least = i + 1 == sightings.size() ? least_last_metres : corner_metres;
    if (dot(step, step) < least * least) continue;
    const double length = norm(step);
    from.direction = step * (1 / length);
    from.speed = length / (seconds_at(sightings[i].frame) - seconds_at(sightings[last].frame));
    for (++last; last <= i; ++last) {
      const double along = dot(position_of(sightings[last].pose) - position_of(from.pose), from.direction);
      sightings[last].metres = std::max(from.metres + std::min(along, length), sightings[last - 1].metres);
    }
    last = i;
    corners.push_back({sightings[i].pose, from.metres + length, ground_at(i), from.speed, from.direction});
  }
}

}  // namespace rasterfeed::sim
