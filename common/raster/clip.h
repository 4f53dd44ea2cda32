#pragma once

#include <cstdint>

#include "common/raster/portable.h"

namespace rasterfeed {

/// In 16.16 fixed point.
struct FixedPoint {
  std::int64_t x, y;
};

/// trunc(a * b / c), for |a| <= |c|. A division of doubles is far quicker than one of 64-bit integers, and is off by at
/// most one. The remainder shows that, and it is small, so it is right even where the products wrap.
RASTERFEED_PORTABLE std::int64_t scaled(std::int64_t a, std::int64_t b, std::int64_t c) {
  const bool negative = (a ^ b ^ c) < 0;
  a = a < 0 ? -a : a;
  b = b < 0 ? -b : b;
  c = c < 0 ? -c : c;
  auto quotient = static_cast<std::int64_t>(static_cast<double>(a) * static_cast<double>(b) / static_cast<double>(c));
  const auto rest =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * b - static_cast<std::uint64_t>(quotient) * c);
  quotient += (rest >= c ? 1 : 0) - (rest < 0 ? 1 : 0);
  return negative ? -quotient : quotient;
}

/// If coordinate `u` of one end lies outside 0 to `limit`, moves that end along the stroke until it is on the limit.
RASTERFEED_PORTABLE void pull_end(std::int64_t& u, std::int64_t& v, std::int64_t run, std::int64_t rise,
                                  std::int64_t limit) {
  if (u >= 0 && u <= limit) return;
  const std::int64_t target = u < 0 ? 0 : limit;
  v += scaled(target - u, rise, run);
  u = target;
}

RASTERFEED_PORTABLE bool both_beyond(std::int64_t a, std::int64_t b, std::int64_t limit) {
  return (a < 0 && b < 0) || (a > limit && b > limit);
}

/// Clips a stroke to the image as OpenCV does, rounding included. Returns false if nothing is left.
RASTERFEED_PORTABLE bool clip_stroke(FixedPoint& p, FixedPoint& q, int width, int height) {
  const std::int64_t right = std::int64_t{width} * 65536 - 1;
  const std::int64_t bottom = std::int64_t{height} * 65536 - 1;
  if (both_beyond(p.x, q.x, right) || both_beyond(p.y, q.y, bottom)) return false;
  pull_end(p.y, p.x, q.y - p.y, q.x - p.x, bottom);
  pull_end(q.y, q.x, q.y - p.y, q.x - p.x, bottom);
  if (both_beyond(p.x, q.x, right)) return false;
  pull_end(p.x, p.y, q.x - p.x, q.y - p.y, right);
  pull_end(q.x, q.y, q.x - p.x, q.y - p.y, right);
  return true;
}

}  // namespace rasterfeed
