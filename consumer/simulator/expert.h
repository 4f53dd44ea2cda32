#pragma once

#include <span>

#include "consumer/simulator/dynamics.h"

namespace rasterfeed::sim {

/// Writes the actions that bring an episode's agents to where the recording has them next, from wherever they are now.
/// An agent whose recording has ended stops. The episode must have paths, and `actions` must be zeros.
void write_expert_actions(const EpisodeState& state, Dynamics dynamics, std::span<float> actions);

}  // namespace rasterfeed::sim
