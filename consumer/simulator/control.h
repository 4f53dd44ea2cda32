#pragma once

#include "consumer/simulator/settings.h"
#include "consumer/simulator/state.h"

namespace rasterfeed::sim {

/// The agents of the state's frame that are to take actions, in their recorded states. The ego comes first, and the
/// others follow by their distance from it. There may be none.
std::vector<ControlledAgent> choose_agents(const EpisodeState& state, const Settings& settings);

/// NaN in a frame that lacks the track.
Pose recorded_pose(const Episode& episode, std::uint32_t track, std::uint64_t frame);

}  // namespace rasterfeed::sim
