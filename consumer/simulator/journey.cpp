#include "consumer/simulator/journey.h"

#include <algorithm>
#include <cmath>

#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"
#include "consumer/simulator/geometry.h"
#include "consumer/simulator/path.h"

namespace rasterfeed::sim {

void follow_path(ControlledAgent& agent, std::uint64_t frame) {
  constexpr double goal_metres = 2;
  const Path& path = *agent.path;
  const Point from = position_of(agent.before.pose);
  const Point to = position_of(agent.now.pose);
  // On the inside of a bend, the nearest place moves faster than the agent does.
  const double reach = 2 * norm(to - from) + 2;
  const Path::Place place = Path::nearest(path.corners_within(agent.metres - reach, agent.metres + reach), to);
  agent.terms[Term::progress] = place.metres - agent.metres;
  agent.metres = place.metres;

  // An agent that begins near its goal has to wait there, or to come back, for as long as the recording did.
  const Point goal = position_of(path.goal().pose);
  const bool is_due =
      frame >= path.goal().frame || norm(goal - position_of(path.sightings()[0].pose)) > 2 * goal_metres;
  if (agent.has_reached_goal || !is_due || rules::distance_from_segment(goal, from, to) > goal_metres) return;
  agent.has_reached_goal = true;
  agent.terms[Term::goal] = 1;
}

double beyond_recorded_ground(const ControlledAgent& agent) {
  constexpr double margin = 0.5;
  const Pose recorded = agent.path->pose_at(agent.metres);
  const double turn = std::abs(wrapped(2 * (agent.now.pose.yaw - recorded.yaw))) / 2;  // A box has no front.
  const double corners = norm(position_of(agent.now.pose) - position_of(recorded)) + turn * agent.extent[0] / 2;
  return std::max(corners - margin, 0.0);
}

bool is_seen_twice(const Episode& episode, const ControlledAgent& agent, std::uint32_t other_track) {
  if (agent.track == episode.ego_track() || other_track == episode.ego_track()) return false;
  const World& world = episode.recorded_world();
  return std::ranges::any_of(agent.path->sightings(), [&](const Path::Sighting& own) {
    const std::optional<std::uint64_t> row = world.find_row(other_track, world.rows_in(own.frame));
    if (!row) return false;
    const Agents other = world.scene().agents.part(*row, 1);
    const rules::Vehicle vehicle{position_of(own.pose), own.pose.yaw, agent.extent[0], agent.extent[1]};
    return rules::first_collision(vehicle, other.centroids, other.yaws, other.extents).has_value();
  });
}

bool is_red(const World& world, const Path& path, double metres, std::uint64_t frame) {
  constexpr double around = 2;  // A stop line may cross the path at a slant.
  return rules::runs_red_light(world, frame, position_of(path.pose_at(metres - around)),
                               position_of(path.pose_at(metres + around)));
}

bool was_red(const World& world, const Path& path, double metres) {
  const auto passing = std::ranges::lower_bound(path.sightings(), metres, {}, &Path::Sighting::metres);
  return passing != path.sightings().end() && is_red(world, path, metres, passing->frame);
}

bool turns_right_on_red(const World& world, const Path& path, double metres) {
  return wrapped(path.pose_at(metres + 20).yaw - path.pose_at(metres - 5).yaw) < -0.5 && was_red(world, path, metres);
}

double discomfort(const ControlledAgent& agent, double seconds) {
  // In m/s^2. Drivers in ordinary traffic seldom go beyond these.
  constexpr double most_speeding_up = 3;
  constexpr double most_braking = 4;
  constexpr double most_aside = 4;
  const double gain = std::abs(agent.now.speed) - std::abs(agent.before.speed);
  const double ahead = std::abs(agent.now.speed - agent.before.speed);
  const double aside = std::abs(wrapped(agent.now.pose.yaw - agent.before.pose.yaw) * agent.now.speed);
  return std::max(ahead - (gain > 0 ? most_speeding_up : most_braking) * seconds, 0.0) +
         std::max(aside - most_aside * seconds, 0.0);
}

}  // namespace rasterfeed::sim
