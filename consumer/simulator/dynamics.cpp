#include "consumer/simulator/dynamics.h"

#include <cmath>

#include "consumer/simulator/bicycle.h"
#include "consumer/simulator/geometry.h"

namespace rasterfeed::sim {
namespace {

Pose displaced(const Pose& pose, double ahead, double aside, double turn) {
  const double cosine = std::cos(pose.yaw);
  const double sine = std::sin(pose.yaw);
  return {ahead * cosine - aside * sine + pose.x, ahead * sine + aside * cosine + pose.y, wrapped(pose.yaw + turn)};
}

}  // namespace

Motion motion_between(const Pose& from, const Pose& to, double seconds) {
  const double x = to.x - from.x;
  const double y = to.y - from.y;
  const double speed = std::sqrt(x * x + y * y) / seconds;
  return {to, x * std::cos(to.yaw) + y * std::sin(to.yaw) < 0 ? -speed : speed};
}

Motion after_action(Dynamics dynamics, const ControlledAgent& agent, std::span<const double> action, double seconds) {
  const Pose& from = agent.now.pose;
  Pose to = from;
  switch (dynamics) {
    case Dynamics::replay: to = std::isnan(agent.recorded.x) ? from : agent.recorded; break;
    case Dynamics::displacement: to = displaced(from, action[0], action[1], action[2]); break;
    case Dynamics::pose: to = {action[0], action[1], wrapped(action[2])}; break;
    case Dynamics::bicycle: return bicycle::drive(agent.now, agent.extent[0], action[0], action[1], seconds);
  }
  return motion_between(from, to, seconds);
}

}  // namespace rasterfeed::sim
