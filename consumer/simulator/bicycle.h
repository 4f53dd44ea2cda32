#pragma once

#include "consumer/simulator/state.h"

/// The kinematic bicycle model. A pose is the middle of a box, whose axles lie equally far before and behind it.
namespace rasterfeed::sim::bicycle {

inline constexpr double most_acceleration = 8;  ///< In m/s^2, for an action of 1.
inline constexpr double most_steering = 0.7;    ///< The front wheels' angle in radians, for an action of 1.

double wheelbase_of(double length);

/// Both actions are clipped to the range from -1 to 1, and hold for all of the time. The vehicle follows an exact arc,
/// so the frame rate does not change where it goes.
Motion drive(const Motion& from, double length, double acceleration, double steering, double seconds);

}  // namespace rasterfeed::sim::bicycle
