#pragma once

#include <span>

#include "common/config/config.h"
#include "common/store/conventions.h"

namespace rasterfeed {

/// The times of a scene's frames, for a format that counts in seconds.
class Clock {
 public:
  Clock(std::span<const std::int64_t> timestamps, const Conventions& conventions, double step_time)
      : times_(timestamps),
        has_nominal_rate_(conventions.has_nominal_rate),
        frame_seconds_(has_nominal_rate_ ? nominal_frame_seconds : step_time) {}

  /// From one frame to a later one. Where the timestamps do not rise, each frame lasts `step_time`.
  double seconds(std::uint64_t from, std::uint64_t to) const {
    if (has_nominal_rate_ || times_[to] <= times_[from]) return frame_seconds_ * static_cast<double>(to - from);
    return static_cast<double>(static_cast<std::uint64_t>(times_[to]) - static_cast<std::uint64_t>(times_[from])) / 1e9;
  }

  /// The fewest frames around this one that span these times, as far as the scene has them.
  FramesSeen frames_around(std::uint64_t frame, SecondsSeen span) const {
    FramesSeen seen;
    while (seen.before < frame && seconds(frame - seen.before, frame) < span.past) ++seen.before;
    while (frame + seen.after + 1 < times_.size() && seconds(frame, frame + seen.after) < span.future) ++seen.after;
    return seen;
  }

 private:
  /// Waymo's benchmark counts frames as steps of this length, however their timestamps drift.
  static constexpr double nominal_frame_seconds = 0.1;

  std::span<const std::int64_t> times_;
  bool has_nominal_rate_;
  double frame_seconds_;
};

}  // namespace rasterfeed
