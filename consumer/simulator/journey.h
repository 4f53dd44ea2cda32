#pragma once

#include "consumer/simulator/state.h"
#include "producer/sample/world/world.h"

/// What follows from an agent's own motion and its recorded path.
namespace rasterfeed::sim {

/// Sets the progress and the goal of the step into this frame, and the agent's new place along its path.
void follow_path(ControlledAgent& agent, std::uint64_t frame);

/// How far the agent's box sticks out of the ground that its recording drove over, in metres. Maps lack car parks and
/// side roads, and end at some distance, so that ground counts as road too.
double beyond_recorded_ground(const ControlledAgent& agent);

/// Whether the agent's recorded box ever overlaps that of another track. A perception system often sees one car as two,
/// and the agent cannot avoid its other half. The ego is never seen twice.
bool is_seen_twice(const Episode& episode, const ControlledAgent& agent, std::uint32_t other_track);

/// Whether a stop line crosses the path at this place, and shows red in this frame.
bool is_red(const World& world, const Path& path, double metres, std::uint64_t frame);
/// The same, in the frame in which the recording passed that place.
bool was_red(const World& world, const Path& path, double metres);
/// Maps do not say where a right turn on red is allowed, so it counts as allowed where the recorded driver made one.
bool turns_right_on_red(const World& world, const Path& path, double metres);

/// The part of the step's change of velocity that passengers would find harsh, in m/s.
double discomfort(const ControlledAgent& agent, double seconds);

}  // namespace rasterfeed::sim
