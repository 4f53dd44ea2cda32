#include "common/sample/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace rasterfeed {
namespace {

constexpr double pi = std::numbers::pi;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

enum class Verdict { none, radians, degrees };

/// A track mostly points where it goes, so its path tells whether its large yaws are degrees or radians.
Verdict judge_by_motion(const PoseList& poses) {
  std::vector<double> as_radians, as_degrees, as_compass;
  for (std::size_t from = 0, to = 1; to < poses.size(); ++to) {
    const TimedPose& a = poses[from];
    const TimedPose& b = poses[to];
    // At a high frame rate, one step is mostly noise.
    if (b.seconds - a.seconds < 0.09) continue;
    from = to;
    if (!exceeds_a_turn(b.yaw) || std::hypot(b.x - a.x, b.y - a.y) < 0.5 * (b.seconds - a.seconds)) continue;
    const double course = std::atan2(b.y - a.y, b.x - a.x);
    // Half a turn makes no difference, since a car may reverse.
    const auto error_of = [course](double yaw) { return std::abs(std::remainder(yaw - course, pi)); };
    const double yaw = (a.yaw + b.yaw) / 2;
    as_radians.push_back(error_of(yaw));
    as_degrees.push_back(error_of(yaw * pi / 180));
    as_compass.push_back(error_of((90 - yaw) * pi / 180));
  }
  if (as_radians.empty()) return Verdict::none;
  const double radians = median(as_radians);
  const double degrees = std::min(median(as_degrees), median(as_compass));
  // One or two steps can fit by chance, so they must fit closely.
  const double close = as_radians.size() >= 8 ? 0.1 : 0.01;
  if (degrees < close && radians > std::max(3 * degrees, 0.05)) return Verdict::degrees;
  return radians < 0.3 ? Verdict::radians : Verdict::none;
}

/// For a track whose path tells nothing, such as a parked car.
bool looks_like_degrees(const PoseList& poses, bool may_be_unwrapped) {
  if (poses.empty()) return false;
  const double first = std::abs(poses[0].yaw);
  if (first >= 15 && std::fmod(first, 5) == 0) return true;
  // A yaw in degrees jumps from 359 to 0, which an unwrapped yaw in radians never does.
  const auto leaps = [](const TimedPose& a, const TimedPose& b) {
    return std::abs(std::abs(b.yaw - a.yaw) - 360) < 45;
  };
  return std::ranges::adjacent_find(poses, leaps) != poses.end() || (!may_be_unwrapped && first > 8 * pi);
}

}  // namespace

std::optional<std::size_t> find_yaws_in_degrees(std::span<const PoseList> tracks, bool may_be_unwrapped) {
  std::vector<Verdict> verdicts;
  for (const PoseList& poses : tracks) verdicts.push_back(judge_by_motion(poses));
  // Among many tracks, a few fit either unit by chance.
  const auto in_radians = std::ranges::count(verdicts, Verdict::radians);
  if (std::ranges::count(verdicts, Verdict::degrees) > in_radians) {
    return std::ranges::find(verdicts, Verdict::degrees) - verdicts.begin();
  }
  // A yaw that is too large even for degrees shows that the yaws are not wrapped, so their size proves nothing.
  const auto exceeds_degrees = [](const TimedPose& pose) { return std::abs(pose.yaw) > 360; };
  for (const PoseList& poses : tracks) {
    if (std::ranges::any_of(poses, exceeds_degrees)) return std::nullopt;
  }
  may_be_unwrapped = may_be_unwrapped || in_radians > 0;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    if (verdicts[i] == Verdict::none && looks_like_degrees(tracks[i], may_be_unwrapped)) return i;
  }
  return std::nullopt;
}

std::vector<double> sorted_intervals(std::span<const std::int64_t> timestamps) {
  std::vector<double> intervals;
  for (std::size_t i = 1; i < timestamps.size(); ++i) {
    if (timestamps[i] <= timestamps[i - 1]) continue;
    const auto ticks = static_cast<std::uint64_t>(timestamps[i]) - static_cast<std::uint64_t>(timestamps[i - 1]);
    intervals.push_back(static_cast<double>(ticks) / 1e9);
  }
  std::ranges::sort(intervals);
  return intervals;
}

std::string fault_of_time_unit(std::span<const std::int64_t> timestamps, std::span<const PoseList> tracks) {
  const std::vector<double> intervals = sorted_intervals(timestamps);
  if (intervals.empty() || intervals[intervals.size() / 2] > 0.006) return {};
  const double usual = intervals[intervals.size() / 2];
  // Nanoseconds at 1,000 Hz look like microseconds at 1 Hz. Only the implied speeds tell the two apart.
  const auto outruns_any_car = [](const PoseList& poses) {
    if (poses.size() < 2) return false;
    const TimedPose& a = poses.front();
    const TimedPose& b = poses.back();
    return std::hypot(b.x - a.x, b.y - a.y) > 200 * (b.seconds - a.seconds);
  };
  if (usual > 0.0009 && std::ranges::none_of(tracks, outruns_any_car)) return {};
  const double ticks = std::round(usual * 1e9);
  const char* unit = ticks < 5 ? "seconds or frame numbers" : ticks < 5000 ? "milliseconds" : "microseconds";
  return fmt::format("the timestamps are {:.0f} apart, as if they were {}, and must be nanoseconds", ticks, unit);
}

}  // namespace rasterfeed
