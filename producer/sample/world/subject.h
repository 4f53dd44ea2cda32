#pragma once

#include "producer/sample/world/world.h"

namespace rasterfeed {

/// Which sample of a World is wanted.
struct Focus {
  std::uint64_t frame = 0;
  std::optional<std::uint64_t> row = {};  ///< One of that frame's agents. If empty, the ego.
  /// The sample is centred on that very row, whatever its frame and its probability, as l5kit's rasterize() is.
  bool is_exact_row = false;
};

/// The agent that a sample is centred on, and the frame.
struct Subject {
  /// With `may_lack_ego`, a frame without an ego is centred on its most important agent, or else on the origin.
  Subject(const World& world, Focus focus, double threshold, bool may_lack_ego = false);

  /// Where its state in another frame lies, if it is there.
  std::optional<StateRef> find_in(const World& world, std::uint64_t other_frame) const {
    if (ego) return world.has_ego_pose(other_frame) ? std::optional(StateRef{true, other_frame}) : std::nullopt;
    const std::optional<std::uint64_t> row = world.find_row(track, world.rows_in(other_frame));
    return row ? std::optional(StateRef{false, *row}) : std::nullopt;
  }

  std::uint64_t frame;
  bool ego;
  std::uint32_t track;  ///< `no_track` for an ego that is not among the agents.
  State state{};
  std::array<double, 3> extent;
  AgentClass agent_class = AgentClass::car;
};

}  // namespace rasterfeed
