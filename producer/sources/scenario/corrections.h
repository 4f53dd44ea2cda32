#pragma once

#include "producer/sources/scenario/scenario.h"

/// Corrections that a dataset needs both in its own format and after ScenarioNet has converted it.
namespace rasterfeed {

/// How far the middle of Argoverse's ego lies ahead of its rear axle, which is the point that the dataset gives. It is
/// half a saloon's wheelbase. python/rasterfeed/evaluation/_argoverse.py undoes it.
inline constexpr double argoverse_middle_ahead = 1.4;

/// Converts a state so that `Recorded` can store it before it is corrected.
RawState as_raw_state(const TrackState& state, const StateDetail& detail, std::uint32_t track, std::uint32_t frame,
                      bool valid);

/// Moves a position along its own yaw.
void move_ahead(TrackState& state, double metres);

/// For a whole drive, which marks no tracks to predict: makes every road user a scored track.
void score_road_users(Scenario& scenario);

/// Waymo's scenes of 20 s are whole drives, and leave the number of their present frame at 0. Samples at that frame
/// would have no past, so such a scene has no present.
void drop_unset_present(Scenario& scenario);

/// A test split may keep the future's timestamps, with no valid state.
void drop_empty_future(Scenario& scenario);

}  // namespace rasterfeed
