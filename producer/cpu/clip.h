#pragma once

#include <array>
#include <cstdint>

namespace rasterfeed {

using FixedPoint = std::array<std::int64_t, 2>;  ///< x and y in 16.16.

/// Pulls a stroke's ends onto the image as OpenCV does, rounding included. False if nothing of it is left.
inline bool clip_stroke(FixedPoint& p, FixedPoint& q, int width, int height) {
  const FixedPoint limit = {std::int64_t{width} * 65536 - 1, std::int64_t{height} * 65536 - 1};
  const auto both_beyond = [&](int axis) {
    return (p[axis] < 0 && q[axis] < 0) || (p[axis] > limit[axis] && q[axis] > limit[axis]);
  };
  const auto pull = [&](FixedPoint& end, int axis) {
    if (end[axis] >= 0 && end[axis] <= limit[axis]) return;
    const std::int64_t target = end[axis] < 0 ? 0 : limit[axis];
    const int other = 1 - axis;
    const std::int64_t distance = target - end[axis];
    const std::int64_t rise = q[other] - p[other];
    const std::int64_t run = q[axis] - p[axis];
    std::int64_t product = 0;
    const bool is_huge = __builtin_mul_overflow(distance, rise, &product);
    end[other] += is_huge ? static_cast<std::int64_t>(static_cast<__int128_t>(distance) * rise / run) : product / run;
    end[axis] = target;
  };
  if (both_beyond(0) || both_beyond(1)) return false;
  pull(p, 1);
  pull(q, 1);
  if (both_beyond(0)) return false;
  pull(p, 0);
  pull(q, 0);
  return true;
}

}  // namespace rasterfeed
