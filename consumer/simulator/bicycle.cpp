#include "consumer/simulator/bicycle.h"

#include <algorithm>
#include <cmath>

#include "consumer/simulator/geometry.h"

namespace rasterfeed::sim::bicycle {
namespace {

constexpr double top_speed = 50;
constexpr double top_speed_in_reverse = 5;
constexpr double grip = 10;  // Tyres bear no more than this many m/s^2 to the side.

}  // namespace

double wheelbase_of(double length) { return std::max(0.6 * length, 0.3); }

Motion drive(const Motion& from, double length, double acceleration, double steering, double seconds) {
  const double rate = most_acceleration * std::clamp(acceleration, -1.0, 1.0);
  // An agent that was recorded beyond a limit may keep its speed.
  const double speed = std::clamp(from.speed + rate * seconds, std::min(from.speed, -top_speed_in_reverse),
                                  std::max(from.speed, top_speed));
  const double changing = rate == 0 ? 0 : (speed - from.speed) / rate;
  const double metres = (from.speed + speed) / 2 * changing + speed * (seconds - changing);

  // The middle of the box moves at an angle to its yaw, which is called the slip.
  const double half = wheelbase_of(length) / 2;
  const double tangent = std::tan(most_steering * std::clamp(steering, -1.0, 1.0)) / 2;
  const double mean_speed = metres / seconds;
  const double most_sine = grip * half / std::max(mean_speed * mean_speed, 1e-9);
  const double sine = std::clamp(tangent / std::sqrt(1 + tangent * tangent), -most_sine, most_sine);
  const double turn = metres * sine / half;
  const double chord = std::abs(turn) < 1e-6 ? metres : metres * std::sin(turn / 2) / (turn / 2);
  const Point step = direction_of(from.pose.yaw + std::asin(sine) + turn / 2) * chord;
  return {{from.pose.x + step.x, from.pose.y + step.y, wrapped(from.pose.yaw + turn)}, speed};
}

}  // namespace rasterfeed::sim::bicycle
