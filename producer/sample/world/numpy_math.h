#pragma once

#include <cmath>

namespace rasterfeed {

struct Turn {
  float cosine, sine;
};

/// NumPy's float32 cosine and sine, to the bit. A correctly rounded pair changes about three images in ten.
Turn numpy_turn(float angle);

/// `a - b`, wrapped into [-pi, pi) in float32, so that an angle near the seam falls on l5kit's side of it.
inline float wrapped_difference(float a, float b) {
  constexpr float pi = 3.14159265358979323846F;
  float turn = a - b + pi;
  if (!(turn >= 0 && turn < 2 * pi)) turn = std::fmod(turn, 2 * pi);
  if (turn < 0) turn += 2 * pi;
  return turn - pi;
}

}  // namespace rasterfeed
