#pragma once

#include "formats/scene/settings.h"

namespace rasterfeed::scene {

/// Where one of a sample's steps lies among the scene's frames.
struct Step {
  bool exists = false;  ///< False beyond the scene's ends, and within a long pause of the recording.
  std::uint64_t frame = 0;
  double share = 0;    ///< How far the step lies from `frame` towards the next frame. With 0 it is that very frame.
  double seconds = 0;  ///< From the present.
};

/// A sample's steps, in the order of time. No past step reads a frame after the present.
class Timeline {
 public:
  void find(const View& view, const Settings& settings);

  /// The step before the oldest. No key shows it, but it gives the oldest its velocity.
  const Step& lead_in() const { return steps_.front(); }
  std::span<const Step> past() const { return std::span(steps_).subspan(1, present_); }  ///< It ends with the present.
  std::span<const Step> future() const { return std::span(steps_).subspan(present_ + 1); }

 private:
  std::vector<Step> steps_;
  std::size_t present_ = 0;
};

}  // namespace rasterfeed::scene
