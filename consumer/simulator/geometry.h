#pragma once

#include <cmath>
#include <numbers>

#include "producer/sample/route/measured_line.h"
#include "rasterfeed/agent.h"

namespace rasterfeed::sim {

using routing::cross;
using routing::direction_of;
using routing::dot;
using routing::norm;
using routing::operator+;
using routing::operator-;
using routing::operator*;

/// The same angle, from -pi to pi.
inline double wrapped(double yaw) {
  return std::abs(yaw) <= std::numbers::pi ? yaw : std::remainder(yaw, 2 * std::numbers::pi);
}

inline Point position_of(const Pose& pose) { return {pose.x, pose.y}; }

inline Pose pose_between(const Pose& from, const Pose& to, double share) {
  return {std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share),
          from.yaw + share * wrapped(to.yaw - from.yaw)};
}

/// How far a point lies ahead of `origin`, and how far to its left. `heading` is a unit vector.
inline Point seen_from(Point origin, Point heading, Point point) {
  return {dot(heading, point - origin), cross(heading, point - origin)};
}
inline Point seen_from(const Pose& pose, Point point) {
  return seen_from(position_of(pose), direction_of(pose.yaw), point);
}

}  // namespace rasterfeed::sim
