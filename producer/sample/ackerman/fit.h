#pragma once

#include <array>
#include <numbers>
#include <span>
#include <vector>

/// Fits a drivable path to wanted poses, as l5kit's fit_ackerman_model_exact does.
///
/// In each step the vehicle adds a *steer* to its yaw and an *acceleration* to its speed, and then moves by its speed
/// along its yaw. All three are measured per step, and not per second.
namespace rasterfeed::ackerman {

/// x, y, yaw and speed.
using Motion = std::array<double, 4>;

/// What one step should reach, and how much an error in each of the four values counts.
struct Goal {
  Motion motion;
  Motion weights;
};

/// Each is given for the steer and for the acceleration. The weights must be positive, and 0 must lie between the
/// limits. The defaults are l5kit's.
struct Vehicle {
  std::array<double, 2> weights = {5, 5};
  std::array<double, 2> least = {-std::numbers::pi / 4 * 0.1, -0.3};
  std::array<double, 2> most = {std::numbers::pi / 4 * 0.1, 0.3};
};

struct Step {
  Motion motion;
  double steer;
  double acceleration;
};

/// One step for each goal. All values must be finite.
std::vector<Step> fit(const Motion& start, std::span<const Goal> goals, const Vehicle& vehicle = {});

}  // namespace rasterfeed::ackerman
