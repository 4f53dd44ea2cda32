#pragma once

#include <array>

namespace rasterfeed {

/// The ways in which kinds of source differ, once they are in a store. Code asks these, and never which dataset it has.
struct Conventions {
  /// Whether the recording vehicle is one of the agent rows. If not, it is only a pose in each frame.
  bool ego_is_track;
  /// The recording vehicle's length, width and height, where no agent row gives them.
  std::array<double, 3> ego_extent;
  /// Whether a velocity beside an absent pose is zero. If not, it is the difference to that pose's zeros.
  bool zero_velocity_at_gaps;
  /// Whether lanes are drawn in rising priority of their lights. If not, the order is that in which the colours first
  /// occur among the lanes.
  bool lights_by_priority;
  /// Whether a perturbation rounds world positions to float32. In UTM coordinates that would move them by decimetres.
  bool perturbs_in_float32;
};

/// As l5kit treats Lyft's scenes.
inline constexpr Conventions lyft_conventions = {.ego_is_track = false,
                                                 .ego_extent = {4.87, 1.85, 1.8},
                                                 .zero_velocity_at_gaps = false,
                                                 .lights_by_priority = false,
                                                 .perturbs_in_float32 = true};

/// Argoverse, Waymo and users' own logs have many gaps, and no l5kit to agree with.
inline constexpr Conventions scenario_conventions = {.ego_is_track = true,
                                                     .ego_extent = lyft_conventions.ego_extent,
                                                     .zero_velocity_at_gaps = true,
                                                     .lights_by_priority = true,
                                                     .perturbs_in_float32 = false};

}  // namespace rasterfeed
