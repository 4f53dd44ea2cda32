#pragma once

#include <optional>

#include "consumer/simulator/frame_rules.h"
#include "consumer/simulator/state.h"

namespace rasterfeed::sim {

/// The side with which an agent that has a path first touched another in the latest step. `frame_rules` are those of
/// the present frame.
///
/// Unlike the metrics, this also looks between two frames, and forgives the overlaps that a detector has made.
std::optional<rules::Side> contact_of(const EpisodeState& state, const ControlledAgent& agent, FrameRules& frame_rules);

}  // namespace rasterfeed::sim
