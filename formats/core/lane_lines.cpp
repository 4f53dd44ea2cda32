#include "formats/core/lane_lines.h"

#include <array>
#include <cmath>

namespace rasterfeed {
namespace {

double step_length(const Polyline& line, std::size_t to) {
  const double x = line.x[to] - line.x[to - 1];
  const double y = line.y[to] - line.y[to - 1];
  const double z = line.z[to] - line.z[to - 1];
  return std::sqrt(x * x + y * y + (std::isnan(z) ? 0 : z * z));
}

}  // namespace

double length_of(const Polyline& line) {
  double length = 0;
  for (std::size_t i = 1; i < line.size(); ++i) length += step_length(line, i);
  return length;
}

// Lanes that meet tie in their distance from a subject, or miss a tie by a last bit. So this follows the arithmetic of
// NumPy's linspace and interp, which l5kit uses.
void resample(const Polyline& line, std::size_t count, Line& resampled) {
  static thread_local std::vector<double> scratch;
  scratch.resize(line.size());
  double* const along = scratch.data();
  const std::size_t last = line.size() - 1;
  along[0] = 0;
  for (std::size_t i = 1; i <= last; ++i) along[i] = along[i - 1] + step_length(line, i);
  const double step = along[last] / static_cast<double>(count - 1);
  resampled.resize(count);
  const auto take = [&](std::size_t i, std::size_t from) {
    resampled.x[i] = line.x[from];
    resampled.y[i] = line.y[from];
    resampled.z[i] = line.z[from];
  };
  std::size_t i = 0;
  double at = 0;
  const auto go_on = [&] { at = static_cast<double>(static_cast<std::int64_t>(++i)) * step; };
  for (std::size_t from = 0; from < last; ++from) {
    const double start = along[from];
    const double end = along[from + 1];
    for (; at == start && at < end && i + 1 < count; go_on()) take(i, from);
    if (at >= end) continue;
    const std::array origin = {line.x[from], line.y[from], line.z[from]};
    const std::array slope = {(line.x[from + 1] - origin[0]) / (end - start),
                              (line.y[from + 1] - origin[1]) / (end - start),
                              (line.z[from + 1] - origin[2]) / (end - start)};
    for (; at < end && i + 1 < count; go_on()) {
      resampled.x[i] = slope[0] * (at - start) + origin[0];
      resampled.y[i] = slope[1] * (at - start) + origin[1];
      resampled.z[i] = slope[2] * (at - start) + origin[2];
    }
  }
  for (; i < count; ++i) take(i, last);
}

RawLane::RawLane(const FeatureMap& map, std::uint32_t lane)
    : centre(map.part(lane, PartRole::line)),
      left(map.part(lane, PartRole::left)),
      right(map.part(lane, PartRole::right)) {}

void LaneLines::resample_from(const RawLane& lane, std::size_t count) {
  left.resize(0);
  right.resize(0);
  if (lane.has_boundaries()) {
    resample(lane.left, count, left);
    resample(lane.right, count, right);
  }
  if (!lane.centre.empty()) return resample(lane.centre, count, middle);
  halfway_.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    halfway_.x[i] = (left.x[i] + right.x[i]) / 2;
    halfway_.y[i] = (left.y[i] + right.y[i]) / 2;
    halfway_.z[i] = (left.z[i] + right.z[i]) / 2;
  }
  resample(halfway_.view(), count, middle);
}

}  // namespace rasterfeed
