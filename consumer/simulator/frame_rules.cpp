#include "consumer/simulator/frame_rules.h"

#include <algorithm>
#include <cmath>

#include "consumer/simulator/geometry.h"

namespace rasterfeed::sim {
namespace {

/// Lyft's agents have no heights, so their collisions need no store but the scenes.
bool agents_may_have_heights(const RolloutSource& source) { return !source.open->scenes.conventions.follows_l5kit; }

}  // namespace

void open_stores_for(const RolloutSource& source, TermSet terms, const std::function<void()>& while_waiting) {
  if (!agents_may_have_heights(source)) terms.reset(index_of(Term::collision));
  if (terms.any()) source.road(while_waiting);
}

rules::Level FrameRules::level_of(std::uint32_t track, Point position) const {
  return {episode_.recorded_world(), track, frame_, position};
}

std::optional<FrameRules::Collision> FrameRules::collision(std::uint32_t track, const rules::Vehicle& vehicle,
                                                           std::span<const std::uint32_t> ignored) {
  static thread_local AgentColumns scratch;
  const bool needs_ego_row = track != episode_.ego_track();
  if (!agents_ || (needs_ego_row && !has_ego_row_)) {
    agents_ = episode_.agents(frame_, needs_ego_row, scratch);
    has_ego_row_ = needs_ego_row;
  }
  const Agents& agents = *agents_;
  const auto counts = [&](std::size_t row) {
    if (agents.tracks[row] == track || std::ranges::count(ignored, agents.tracks[row]) > 0) return false;
    if (obstacles_ == Obstacles::observed && !episode_.is_observed(agents.probabilities[row])) return false;
    return !agents_may_have_heights(episode_.source()) ||
           level_of(track, vehicle.centre).is_shared_with(level_of(agents.tracks[row], agents.centroids[row]));
  };
  const auto hit = rules::first_collision(vehicle, agents.centroids, agents.yaws, agents.extents, std::cref(counts));
  return hit ? std::optional(Collision{hit->side, agents.tracks[hit->agent]}) : std::nullopt;
}

double FrameRules::off_road(std::uint32_t track, const rules::Vehicle& vehicle) const {
  if (std::isnan(vehicle.centre.x)) return NAN;
  return rules::distance_off_road(episode_.recorded_world(), vehicle, level_of(track, vehicle.centre)).value_or(NAN);
}

double FrameRules::red_light(std::uint32_t track, Point from, Point to) const {
  const World& world = episode_.recorded_world();
  if (world.map().kinds.empty() || !episode_.source().road().has_lights) return NAN;
  return std::isfinite(from.x + to.x) && rules::runs_red_light(world, frame_, from, to, level_of(track, to)) ? 1 : 0;
}

double FrameRules::wrong_way(std::uint32_t track, Point from, const rules::Vehicle& vehicle) const {
  const World& world = episode_.recorded_world();
  if (world.map().kinds.empty()) return NAN;
  const Point heading = direction_of(vehicle.yaw);
  const double metres = dot(vehicle.centre - from, heading);
  return metres > 0 && rules::goes_wrong_way(world, vehicle.centre, heading, level_of(track, vehicle.centre)) ? metres
                                                                                                              : 0;
}

}  // namespace rasterfeed::sim
