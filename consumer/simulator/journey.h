#pragma once

#include "consumer/simulator/state.h"
#include "producer/sample/world/world.h"

/// What follows from an agent's own motion and its recorded path.
namespace rasterfeed::sim {

/// Sets the progress and the goal of the step into this frame, and the agent's new place along its path.
void follow_path(ControlledAgent& agent, std::uint64_t frame);

/// How far a box sticks out of the ground that its recording drove over, at so many metres along the path. Maps lack
/// car parks and side roads, and end at some distance, so that ground counts as road too.
double beyond_recorded_ground(const Path& path, double metres, const Pose& pose, double length);

/// Whether a stop line crosses the path at this place, and shows red in this frame.
bool is_red(const World& world, const Path& path, double metres, std::uint64_t frame);
/// The same, in the frame in which the recording passed that place.
bool was_red(const World& world, const Path& path, double metres);
/// Maps do not say where a right turn on red is allowed, so it counts as allowed where the recorded driver made one.
bool turns_right_on_red(const World& world, const Path& path, double metres);
/// Whether the step is charged for a red light, given whether it crossed a stop line on red. An agent that may turn
/// right there is charged only once it leaves its path without having turned.
bool owes_red_light(const World& world, ControlledAgent& agent, bool has_crossed);

/// The part of the step's change of velocity that passengers would find harsh, in m/s.
double discomfort(const ControlledAgent& agent, double seconds);

}  // namespace rasterfeed::sim
