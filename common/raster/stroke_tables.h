#pragma once

#include <array>
#include <cstdint>

/// The two tables of OpenCV's anti-aliased line, which all renderers use.
namespace rasterfeed {

/// By steepness, in 32nds: a diagonal stroke covers more ground in each step.
inline constexpr std::array<std::int32_t, 33> stroke_gain = {181, 181, 181, 182, 182, 183, 184, 185, 187, 188, 190,
                                                             192, 194, 196, 198, 201, 203, 206, 209, 211, 214, 218,
                                                             221, 224, 227, 231, 235, 238, 242, 246, 250, 254, 256};

/// By distance from the stroke's middle, in 32nds of a pixel.
inline constexpr std::array<std::int32_t, 48> stroke_falloff = {
    254, 254, 252, 249, 246, 241, 236, 231, 224, 218, 210, 202, 194, 185, 177, 168,
    158, 149, 140, 131, 122, 114, 105, 97,  89,  82,  75,  68,  62,  56,  50,  45,
    40,  36,  32,  28,  25,  22,  19,  16,  14,  12,  11,  9,   8,   7,   5,   5};

/// For the pixel `side` (-1, 0 or 1) across a stroke that passes `fraction` 32nds into the middle pixel.
constexpr std::int32_t falloff_at(int side, int fraction) {
  const int distance = 32 * side + 16 - fraction;
  return stroke_falloff[distance > 0 ? distance - 1 : -distance];
}

}  // namespace rasterfeed
