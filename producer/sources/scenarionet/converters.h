#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "producer/sources/scenario/corrections.h"

namespace rasterfeed {

/// The quirks of one of ScenarioNet's converters. A file names its converter in `metadata.dataset`.
///
/// The quirks are looked up by that name, and never guessed from a file's values: a guess would look at later frames.
struct Converter {
  enum class Tracks : std::uint8_t { none, ego, all };

  std::string_view dataset = {};

  /// The tracks whose velocity is the step to the next frame's position.
  Tracks velocities_look_ahead = Tracks::none;
  /// If it is not 0, states were recorded only this often, and those in between are interpolated.
  double key_frame_seconds = 0;
  bool tracks_lack_z = false;   ///< The converter writes 0.
  double ego_middle_ahead = 0;  ///< Metres from the ego's position, its rear axle, to its middle.
  bool ego_z_is_ground = false;
  bool swaps_ego_sides = false;  ///< The ego's length and width.

  /// `tracks_to_predict` holds only the focal track, and `objects_of_interest` the other scored ones.
  bool predicts_focal_track = false;
  /// Samples of its prediction task do not state their present.
  bool omits_present = false;
  bool pads_test_split = false;  ///< Pads it with frames that hold no state.

  /// The lines `boundary_N`, which the converter calls white lines, are the outline of the drivable area.
  bool has_outlines = false;
  bool invents_markings = false;  ///< All lines between lanes have one type, whatever is painted.
  bool invents_interpolating = false;
  std::array<double, 2> filler_limits_kmh = {};  ///< Speed limits that stand for none.
  bool lane_z_is_heading = false;
  bool lines_are_sampled = false;  ///< As Feature::sampled.
  /// A light's stop point is where MetaDrive draws the light: 8 m into the junction, along the lane that it governs.
  bool stops_in_junction = false;
};

inline constexpr Converter converters[] = {
    // The car is a Renault Zoe: 4.08 m long, with its rear axle about 0.67 m from its rear end.
    {.dataset = "nuscenes",
     .velocities_look_ahead = Converter::Tracks::all,
     .key_frame_seconds = 0.5,
     .ego_middle_ahead = 1.37,
     .ego_z_is_ground = true,
     .swaps_ego_sides = true,
     .omits_present = true,
     .has_outlines = true,
     .filler_limits_kmh = {100},
     .lane_z_is_heading = true},
    // View-of-Delft. Its converter is a copy of nuScenes', for data that was recorded at 10 Hz.
    {.dataset = "vod",
     .velocities_look_ahead = Converter::Tracks::all,
     .swaps_ego_sides = true,
     .has_outlines = true,
     .filler_limits_kmh = {100},
     .lane_z_is_heading = true},
    {.dataset = "nuplan",
     .velocities_look_ahead = Converter::Tracks::ego,
     .tracks_lack_z = true,
     .has_outlines = true,
     .invents_markings = true,
     .stops_in_junction = true},
    {.dataset = "av2",
     .tracks_lack_z = true,
     .ego_middle_ahead = argoverse_middle_ahead,
     .predicts_focal_track = true,
     .pads_test_split = true,
     .has_outlines = true,
     .invents_interpolating = true,
     .filler_limits_kmh = {85 * 1.609344}},
    {.dataset = "waymo", .pads_test_split = true, .lines_are_sampled = true},
    // These are the default arguments of MetaDrive's straight lanes and of its bends.
    {.dataset = "metadrive", .filler_limits_kmh = {1000, 20}},
};

/// The files of any other dataset are taken as they are.
inline Converter converter_of(std::string_view dataset) {
  const Converter* found = std::ranges::find(converters, dataset, &Converter::dataset);
  return found != std::end(converters) ? *found : Converter{};
}

}  // namespace rasterfeed
