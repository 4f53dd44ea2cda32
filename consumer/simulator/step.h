#pragma once

#include "consumer/rollout/rollout_impl.h"
#include "consumer/simulator/dynamics.h"
#include "consumer/simulator/settings.h"

/// What happens to one episode. These functions touch only its state, so any thread may run them, and the results do
/// not depend on the number of threads. If one throws, the state is spoilt, and the caller goes back to its copy.
namespace rasterfeed::sim {

/// Begins an episode in that scene. With `random_scene`, the state's own `next_scene_id` decides.
void begin(EpisodeState& state, std::int64_t number, std::int64_t scene_id, const Settings& settings,
           const Rollout::Impl& rollout);

/// Moves on by one frame. `actions` has the values of each agent in turn.
void advance(EpisodeState& state, Dynamics dynamics, std::span<const double> actions);

/// Brings these terms of the latest step up to date.
void measure(EpisodeState& state, TermSet terms);

}  // namespace rasterfeed::sim
