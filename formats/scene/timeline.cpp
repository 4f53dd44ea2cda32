#include "formats/scene/timeline.h"

#include "producer/sample/world/clock.h"

namespace rasterfeed::scene {
namespace {

/// Real clocks waver. A frame that misses a step's time by this share of a step still counts as that step.
constexpr double leeway = 0.1;
/// A straight line between frames that are further apart would be an invention. It allows a wavering 1 Hz.
constexpr double longest_interpolated_seconds = 1.1;

/// Finds steps that lie ever further from the present, in one direction.
class StepFinder {
 public:
  /// The search goes no further than the frame `last`.
  StepFinder(const Clock& clock, std::uint64_t present, std::uint64_t last, bool is_past, double step)
      : clock_(clock), present_(present), last_(last), is_past_(is_past), leeway_(leeway * step), near_(present) {}

  Step at(double seconds) {
    while (near_ != last_ && distance_of(beyond()) < seconds) near_ = beyond();
    const double sign = is_past_ ? -1 : 1;
    const double near = distance_of(near_);
    const double far = near_ != last_ ? distance_of(beyond()) : HUGE_VAL;
    if (far - seconds <= std::min(leeway_, seconds - near)) return {true, beyond(), 0, sign * far};
    if (seconds - near <= leeway_) return {true, near_, 0, sign * near};
    if (far - near > longest_interpolated_seconds) return {.seconds = sign * seconds};
    const double share = (seconds - near) / (far - near);
    return is_past_ ? Step{true, beyond(), 1 - share, -seconds} : Step{true, near_, share, seconds};
  }

 private:
  std::uint64_t beyond() const { return is_past_ ? near_ - 1 : near_ + 1; }
  double distance_of(std::uint64_t frame) const {
    return is_past_ ? clock_.seconds(frame, present_) : clock_.seconds(present_, frame);
  }

  const Clock& clock_;
  std::uint64_t present_, last_;
  bool is_past_;
  double leeway_;
  std::uint64_t near_;  ///< The furthest frame that lies short of the latest step.
};

}  // namespace

void Timeline::find(const View& view, const Settings& settings) {
  const World& world = view.world;
  const Clock clock(world.scene().timestamps, world.conventions(), view.config.step_time);
  const std::uint64_t now = view.subject.frame;
  const int past = settings.past_steps();
  const int future = settings.future_steps();
  present_ = past + 1;
  steps_.resize(present_ + 1 + future);
  steps_[present_] = {true, now};

  StepFinder backwards(clock, now, 0, true, settings.step);
  const std::optional<double> share = view.augmentation.share_remembered;
  const int remembered = share ? static_cast<int>(*share * past) : past + 1;
  for (int back = 1; back <= past + 1; ++back) {
    const double seconds = back * settings.step;
    steps_[present_ - back] = back <= remembered ? backwards.at(seconds) : Step{.seconds = -seconds};
  }
  StepFinder forwards(clock, now, world.frames() - 1, false, settings.step);
  for (int ahead = 1; ahead <= future; ++ahead) steps_[present_ + ahead] = forwards.at(ahead * settings.step);
}

}  // namespace rasterfeed::scene
