#pragma once

#include "producer/sample/world/view.h"

/// Times and velocities. They come from the timestamps, so they hold at any frame rate and across dropped frames.
namespace rasterfeed {

/// The time from one frame to a later one. Where the timestamps do not rise, as in a zarr that leaves them at 0, each
/// frame lasts the config's `step_time`.
inline double seconds_between(const World& world, const Config& config, std::uint64_t from, std::uint64_t to) {
  const std::span<const std::int64_t> times = world.scene().timestamps;
  if (times[to] <= times[from]) return config.step_time * static_cast<double>(to - from);
  return static_cast<double>(static_cast<std::uint64_t>(times[to]) - static_cast<std::uint64_t>(times[from])) / 1e9;
}

/// The mean velocity between two states of one agent, in world axes.
Point velocity_between(const View& view, StateRef from, std::uint64_t from_frame, StateRef to, std::uint64_t to_frame);

/// The mean velocity between an agent's last pose and its state in `frame`, in world axes. The last pose is the one
/// `stride` frames earlier, or else the latest within the sample's look-back. Without one, the result is the velocity
/// that the source measured when the agent entered, or nullopt.
std::optional<Point> velocity_since_last_pose(const View& view, StateRef state, std::uint64_t frame,
                                              std::uint64_t stride = 1);

}  // namespace rasterfeed
