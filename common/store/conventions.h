#pragma once

#include <array>

namespace rasterfeed {

/// How kinds of source differ once they are in a store. Code checks these flags, and never which dataset it reads.
struct Conventions {
  /// Whether the ego is one of the agent rows. If not, it is only a pose in each frame.
  bool ego_is_track;
  /// The ego's length, width and height, where no agent row gives them.
  std::array<double, 3> ego_extent;
  /// Whether l5kit can read this data. If so, l5kit's keys must equal l5kit's values at a step size of 1. l5kit takes
  /// every frame to last `step_time`, subtracts an absent pose as if it were zeros, and perturbs in float32.
  bool follows_l5kit;
  /// Whether lanes are drawn in rising priority of their lights. If not, the order is that in which the colours first
  /// occur among the lanes.
  bool lights_by_priority;
  /// Whether the models that are published for this data take every frame to last `step_time`, although its timestamps
  /// waver. A format that must equal such a model's input does the same.
  bool has_nominal_rate = false;
};

/// As l5kit treats Lyft's scenes.
inline constexpr Conventions lyft_conventions = {
    .ego_is_track = false, .ego_extent = {4.87, 1.85, 1.8}, .follows_l5kit = true, .lights_by_priority = false};

/// Argoverse, Waymo and users' own logs have many gaps, and no l5kit to agree with.
inline constexpr Conventions scenario_conventions = {.ego_is_track = true,
                                                     .ego_extent = lyft_conventions.ego_extent,
                                                     .follows_l5kit = false,
                                                     .lights_by_priority = true};

}  // namespace rasterfeed
