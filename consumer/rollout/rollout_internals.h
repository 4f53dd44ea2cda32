#pragma once

#include <utility>

#include "rasterfeed/rollout.h"

namespace rasterfeed {

class World;
struct Agents;

/// What the library's own metrics need of a rollout. The references that it returns stay valid only while nobody
/// changes the episode. This header is not installed.
struct RASTERFEED_API RolloutInternals {
  /// The start of a message about that frame, with its scene.
  static std::string describe(const Rollout& rollout, std::int64_t episode, std::int64_t frame);
  /// Returns the episode's scene as it was recorded, with its map if the config has one, and that frame's number in it.
  static std::pair<const World&, std::uint64_t> recorded_world(const Rollout& rollout, std::int64_t episode,
                                                               std::int64_t frame);
  /// Returns the frame's agents as they are now, and the ego's row among them, or the agent count if the ego has no
  /// row. They are valid until this thread's next call.
  static std::pair<Agents, std::size_t> agents(const Rollout& rollout, std::int64_t episode, std::int64_t frame);
};

}  // namespace rasterfeed
