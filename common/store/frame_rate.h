#pragma once

#include <algorithm>
#include <cmath>

#include "common/store/store.h"

namespace rasterfeed {

/// How many of a scene's frames last these seconds, rounded up. Its rate is taken to be a whole number a second, so
/// that a wavering clock changes nothing.
inline std::uint64_t frames_lasting(const Scenes& scenes, std::uint64_t scene, double seconds) {
  const Rows frames = scenes.scene_frames[scene];
  if (frames.size() == 0) return 0;
  const auto time = [&scenes](std::uint64_t row) { return static_cast<double>(scenes.frame_timestamp[row]) / 1e9; };
  const double span = time(frames.end - 1) - time(frames.begin);
  const double rate = span > 0 ? static_cast<double>(frames.size() - 1) / span : 10;
  return static_cast<std::uint64_t>(std::max(std::ceil(seconds * (rate > 1 ? std::round(rate) : rate) - 1e-6), 0.0));
}

/// The latest frame up to `present` after which the scene goes on for `future` seconds, if there is one. A scene that
/// ends at its source's present is from a test split. It is not short, since its future is only withheld.
inline std::optional<std::uint64_t> present_with_future(const Scenes& scenes, std::uint64_t scene,
                                                        std::uint64_t sources_present, std::uint64_t present,
                                                        double future) {
  const std::uint64_t frames = scenes.scene_frames[scene].size();
  if (sources_present + 1 == frames) return present < frames ? std::optional(present) : std::nullopt;
  const std::uint64_t after = frames_lasting(scenes, scene, future);
  return after < frames ? std::optional(std::min(present, frames - 1 - after)) : std::nullopt;
}

}  // namespace rasterfeed
