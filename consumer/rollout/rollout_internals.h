#pragma once

#include <functional>

#include "rasterfeed/rollout.h"

namespace rasterfeed {

class World;

/// What the library's own metrics need of a rollout. This header is not installed.
struct RASTERFEED_API RolloutInternals {
  /// The start of a message about that frame, with its scene.
  static std::string describe(const Rollout& rollout, std::int64_t episode, std::int64_t frame);
  /// Lends the episode's World, with its map if the config has one. The World counts frames as the episode does, and
  /// holds the agents and lights of `frame` and of the frames next to it.
  static void visit(const Rollout& rollout, std::int64_t episode, std::int64_t frame, Rollout::Version version,
                    const std::function<void(const World&)>& look);
};

}  // namespace rasterfeed
