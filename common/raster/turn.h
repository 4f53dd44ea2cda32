#pragma once

#include <cmath>

#include "common/raster/portable.h"

namespace rasterfeed {

struct Turn {
  float cosine, sine;
};

/// Beyond these angles, NumPy calls the C library.
inline constexpr float numpy_cosine_limit = 71476.0625F;
inline constexpr float numpy_sine_limit = 117435.992F;

/// NumPy's float32 cosine and sine, to the bit, for an angle within its limits. A correctly rounded pair would change
/// about three images in ten.
RASTERFEED_PORTABLE Turn numpy_turn_within_limits(float angle) {
  const float quarters = ::nearbyintf(angle * 0x1.45f306p-1F);
  float rest = ::fmaf(quarters, -0x1.921fb0p+0F, angle);
  rest = ::fmaf(quarters, -0x1.5110b4p-22F, rest);
  rest = ::fmaf(quarters, -0x1.846988p-48F, rest);
  const float square = rest * rest;
  float even = ::fmaf(0x1.98e616p-16F, square, -0x1.6c06dcp-10F);
  even = ::fmaf(::fmaf(::fmaf(even, square, 0x1.55553cp-5F), square, -0.5F), square, 1.0F);
  float odd = ::fmaf(0x1.7d3bbcp-19F, square, -0x1.a06bbap-13F);
  odd = ::fmaf(::fmaf(odd, square, 0x1.11119ap-7F), square, -0x1.555556p-3F);
  odd = ::fmaf(odd * square, rest, rest);

  const int quarter = static_cast<int>(quarters);
  const float sine = (quarter & 1) != 0 ? even : odd;
  const float cosine = (quarter & 1) != 0 ? odd : even;
  return {((quarter + 1) & 2) != 0 ? -cosine : cosine, (quarter & 2) != 0 ? -sine : sine};
}

/// The same for any angle. Host only, since the GPU's maths library rounds differently.
inline __attribute__((always_inline)) Turn numpy_turn(float angle) {
  if (std::abs(angle) <= numpy_cosine_limit) return numpy_turn_within_limits(angle);
  return {std::cos(angle),
          std::abs(angle) <= numpy_sine_limit ? numpy_turn_within_limits(angle).sine : std::sin(angle)};
}

}  // namespace rasterfeed
