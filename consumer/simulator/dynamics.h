#pragma once

#include <span>

#include "consumer/simulator/state.h"

namespace rasterfeed::sim {

/// What an action means.
enum class Dynamics : std::uint8_t {
  replay,        ///< No values. The agent follows its recording, and stands where that has ended.
  displacement,  ///< Metres ahead, metres to the left and radians, in the agent's own frame.
  pose,          ///< The next x, y and yaw, in the world frame.
  bicycle,       ///< Acceleration and steering, each from -1 to 1.
};

constexpr std::size_t action_size(Dynamics dynamics) {
  return dynamics == Dynamics::replay ? 0 : dynamics == Dynamics::bicycle ? 2 : 3;
}

/// The motion of an agent that has gone from one pose to another in this time.
Motion motion_between(const Pose& from, const Pose& to, double seconds);

/// The agent's motion after an action that lasts this long. Its `recorded` pose must be that of the step's end.
Motion after_action(Dynamics dynamics, const ControlledAgent& agent, std::span<const double> action, double seconds);

}  // namespace rasterfeed::sim
