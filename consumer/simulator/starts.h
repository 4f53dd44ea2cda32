#pragma once

#include <span>

#include "consumer/dataset/open_source.h"
#include "consumer/simulator/settings.h"

namespace rasterfeed::sim {

/// Empty if the scene has none.
std::span<const Stretch> stretches_of(const Starts& starts, std::int64_t scene_id);

/// The frames of an episode within a scene's stretches, or nothing if none fits. With `needs_ego`, the recording must
/// have the ego in all of them.
std::optional<Rows> choose_frames(const OpenSource& source, std::span<const Stretch> stretches, const Starts& starts,
                                  bool needs_ego, std::uint64_t random_key);

}  // namespace rasterfeed::sim
