#include "consumer/simulator/expert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "consumer/simulator/bicycle.h"
#include "consumer/simulator/geometry.h"
#include "consumer/simulator/path.h"

namespace rasterfeed::sim {
namespace {

/// The rear axle's circle has the curvature `y / lever_to({x, y})`, if the middle of the box is to pass through that
/// point of the agent's frame.
double lever_to(Point point, double wheelbase) { return (dot(point, point) + point.x * wheelbase) / 2; }

/// An agent that is far from its recording keeps to the path, and gently makes up or gives back the metres. Aiming at
/// the recording itself would cut corners, overshoot, or back up. Returns nothing for a path that leads backwards.
std::optional<std::array<double, 2>> rejoin(const ControlledAgent& agent, const EpisodeState& state,
                                            std::span<const Path::Sighting> coming) {
  constexpr double gentle_acceleration = 1.5;
  const Paths& paths = *state.paths;
  const auto [pose, speed] = agent.now;
  const double seconds = paths.seconds_at(coming[0].frame) - paths.seconds_at(state.frame);
  const double sight = 2 + std::abs(speed) * std::max(seconds, 0.7);
  const Point aim = seen_from(pose, position_of(agent.path->pose_at(agent.metres + sight)));
  if (aim.x <= 0.5) return std::nullopt;

  const Path::Sighting& later = coming[std::min<std::size_t>(3, coming.size() - 1)];
  const double between = paths.seconds_at(later.frame) - paths.seconds_at(coming[0].frame);
  const double recorded_speed = between > 0 ? (later.metres - coming[0].metres) / between : speed;
  const double lag = coming[0].metres - agent.metres - speed * seconds;
  const double wanted =
      std::max(recorded_speed + std::copysign(std::sqrt(2 * gentle_acceleration * std::abs(lag)), lag), 0.0);
  const double wheelbase = bicycle::wheelbase_of(agent.extent[0]);
  return {{std::min((wanted - speed) / std::max(seconds, 0.5), 2 * gentle_acceleration),
           std::atan(wheelbase * aim.y / lever_to(aim, wheelbase))}};
}

/// Fits one acceleration and one curve to the recording's next moments, by least squares. Aiming at the next pose alone
/// would turn the recording's noise into jerks, and the speed would swing from step to step.
std::array<double, 2> steer_along(const ControlledAgent& agent, const EpisodeState& state) {
  constexpr double horizon_seconds = 0.42;
  const Paths& paths = *state.paths;
  const auto [pose, speed] = agent.now;
  const double now = paths.seconds_at(state.frame);
  const std::span<const Path::Sighting> coming = agent.path->sightings_from(state.frame + 1);
  if (coming.empty()) return {-speed / (paths.seconds_at(state.frame + 1) - now), 0};

  constexpr double far_metres = 1.5;
  if (norm(position_of(pose) - position_of(agent.recorded)) > far_metres) {
    if (const auto action = rejoin(agent, state, coming)) return *action;
  }

  const Point heading = direction_of(pose.yaw);
  const double wheelbase = bicycle::wheelbase_of(agent.extent[0]);
  double acceleration = 0, acceleration_weight = 0;
  double curvature = 0, curvature_weight = 0.003 * wheelbase * wheelbase;  // So an agent that stands does not steer.
  for (std::size_t i = 0; i < coming.size(); ++i) {
    const double seconds = paths.seconds_at(coming[i].frame) - now;
    if (i >= 2 && seconds > horizon_seconds) break;
    auto [x, y] = seen_from(position_of(pose), heading, position_of(coming[i].pose));
    // This is the distance to a far point, and 0 for one that lies just to the side.
    const double metres = x * std::sqrt((x * x + y * y + 1) / (x * x + 1));
    acceleration += (metres - speed * seconds) / 2;
    acceleration_weight += seconds * seconds / 4;

    double lever = lever_to({x, y}, wheelbase);
    if (x < 0) {
      // In reverse, steering the middle is unstable. So the rear axle aims at a point behind the recorded box.
      const Point behind = position_of(coming[i].pose) - direction_of(coming[i].pose.yaw) * wheelbase;
      const Point aim = seen_from(position_of(pose) - heading * (wheelbase / 2), heading, behind);
      const double trust = std::min(-x, 1.0);
      y = aim.y * trust;
      lever = dot(aim, aim) / 2 * trust;
    }
    curvature += y * lever;
    curvature_weight += lever * lever;
  }
  return {acceleration / acceleration_weight, std::atan(wheelbase * curvature / curvature_weight)};
}

/// Across a gap in the recording, the agent goes straight towards its next pose.
std::array<double, 3> move_along(const ControlledAgent& agent, const EpisodeState& state) {
  const std::span<const Path::Sighting> coming = agent.path->sightings_from(state.frame + 1);
  if (coming.empty()) return {};
  const auto seconds_to = [&](std::uint64_t frame) {
    return state.paths->seconds_at(frame) - state.paths->seconds_at(state.frame);
  };
  const double share = seconds_to(state.frame + 1) / seconds_to(coming[0].frame);
  const auto [x, y] = seen_from(agent.now.pose, position_of(coming[0].pose));
  return {share * x, share * y, share * wrapped(coming[0].pose.yaw - agent.now.pose.yaw)};
}

}  // namespace

void write_expert_actions(const EpisodeState& state, Dynamics dynamics, std::span<float> actions) {
  if (state.has_ended) return;
  for (std::size_t i = 0; i < state.agents.size(); ++i) {
    const ControlledAgent& agent = state.agents[i];
    if (agent.has_finished || agent.path == nullptr) continue;
    const std::span<float> action = actions.subspan(i * action_size(dynamics), action_size(dynamics));
    if (dynamics == Dynamics::bicycle) {
      const auto [acceleration, steering] = steer_along(agent, state);
      action[0] = static_cast<float>(std::clamp(acceleration / bicycle::most_acceleration, -1.0, 1.0));
      action[1] = static_cast<float>(std::clamp(steering / bicycle::most_steering, -1.0, 1.0));
    } else if (dynamics == Dynamics::displacement) {
      std::ranges::transform(move_along(agent, state), action.begin(), [](double value) { return float(value); });
    }
  }
}

}  // namespace rasterfeed::sim
