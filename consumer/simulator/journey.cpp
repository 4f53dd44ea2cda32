#include "consumer/simulator/journey.h"

#include <algorithm>
#include <cmath>

#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"
#include "consumer/simulator/geometry.h"
#include "consumer/simulator/path.h"

namespace rasterfeed::sim {
namespace {

// A turn is measured from this far before its stop line to this far beyond it.
constexpr double before_turn_metres = 5;
constexpr double turn_metres = 20;

}  // namespace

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

double beyond_recorded_ground(const Path& path, double metres, const Pose& pose, double length) {
  constexpr double margin = 0.5;
  const Pose recorded = path.pose_at(metres);
  const double turn = std::abs(wrapped(2 * (pose.yaw - recorded.yaw))) / 2;  // A box has no front.
  const double corners = norm(position_of(pose) - position_of(recorded)) + turn * length / 2;
  return std::max(corners - margin, 0.0);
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
  return wrapped(path.pose_at(metres + turn_metres).yaw - path.pose_at(metres - before_turn_metres).yaw) < -0.5 &&
         was_red(world, path, metres);
}

bool owes_red_light(const World& world, ControlledAgent& agent, bool has_crossed) {
  constexpr double same_lane_metres = 2.5;
  constexpr double same_road_metres = 4;
  constexpr double turned_radians = 1;
  if (!has_crossed && !agent.red_line) return false;
  const Path& path = *agent.path;
  const double aside = norm(position_of(agent.now.pose) - position_of(path.pose_at(agent.metres)));
  if (has_crossed) {
    // The line may lie anywhere along a long step, and is_red() looks 2 m each way.
    const double progress = agent.terms[Term::progress];
    const int parts = std::max(static_cast<int>(std::ceil(progress / 2)), 1);
    agent.red_line.reset();
    for (int part = 0; part < parts && aside <= same_lane_metres && !agent.red_line; ++part) {
      const double place = agent.metres - progress * (part + 0.5) / parts;
      if (turns_right_on_red(world, path, place)) agent.red_line = place;
    }
    return !agent.red_line;
  }
  const double line = agent.red_line.value();
  const bool has_turned = wrapped(agent.now.pose.yaw - path.pose_at(line - before_turn_metres).yaw) < -turned_radians;
  const bool has_strayed = !has_turned && aside > same_road_metres;
  if (has_turned || has_strayed || agent.has_reached_goal || agent.metres > line + turn_metres) agent.red_line.reset();
  return has_strayed;
}

double discomfort(const ControlledAgent& agent, double seconds) {
  // In m/s^2. Drivers in ordinary traffic seldom go beyond these.
  constexpr double most_speeding_up = 3;
  constexpr double most_braking = 4;
  constexpr double most_aside = 4;
  const double gain = std::abs(agent.now.speed) - std::abs(agent.before.speed);
  const double ahead = std::abs(agent.now.speed - agent.before.speed);
  const double turn = wrapped(agent.now.pose.yaw - agent.before.pose.yaw);
  const double aside = std::abs(turn * agent.now.speed + agent.slide - agent.slide_before);
  return std::max(ahead - (gain > 0 ? most_speeding_up : most_braking) * seconds, 0.0) +
         std::max(aside - most_aside * seconds, 0.0);
}

}  // namespace rasterfeed::sim
