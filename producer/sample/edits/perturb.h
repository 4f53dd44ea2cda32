#pragma once

#include <span>
#include <vector>

#include "common/protocol/messages.h"
#include "common/protocol/scene_edits.h"
#include "producer/sample/world/world.h"

namespace rasterfeed {

/// l5kit's AckermanPerturbation of a path, which is a present pose and at least one future pose. All must be finite.
/// The path is first rounded to `Real`. l5kit rounds to float, and the bytes of its pictures depend on that.
template <typename Real>
std::vector<State> perturbed_path(std::span<const State> path, const SamplePerturbation& perturbation);

/// The edits that perturb the ego in a frame. There are none unless the scene goes on for all of the config's future,
/// and the vehicle has a pose in some of it.
SceneEdits perturbation_edits(const World& world, const Config& config, std::uint64_t frame,
                              const SamplePerturbation& perturbation);

}  // namespace rasterfeed
