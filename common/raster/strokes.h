#pragma once

#include "common/raster/clip.h"
#include "common/raster/packed_shapes.h"
#include "common/raster/stroke_tables.h"

/// What one edge does to one pixel, in the form that suits a renderer whose threads each own a pixel. Unsigned sums may
/// wrap in between, but the result is right at the pixels that the edge reaches.
namespace rasterfeed {

/// The tables of stroke_tables.h as plain data, which can be copied to a GPU.
struct alignas(16) StrokeTables {
  /// Indexed by a pixel's distance from the stroke, in 32nds, from one pixel before it to two after. The rest is 0.
  std::uint8_t falloff[128];
  std::uint16_t gain[33];
};

inline constexpr StrokeTables stroke_tables = [] {
  StrokeTables tables{};
  for (int i = 0; i < 96; ++i) tables.falloff[i] = falloff_at(1 - i / 32, i % 32);
  for (int i = 0; i < 33; ++i) tables.gain[i] = stroke_gain[i];
  return tables;
}();

/// A clipped edge. It steps along its long axis u, and at each step touches three pixels across, along v.
struct alignas(16) Stroke {
  std::uint32_t v_at_zero;  ///< In 16.16, where u is 0.
  std::int32_t slope : 18;
  std::uint32_t along_x : 1;
  std::uint32_t is_fill : 1;
  std::uint32_t has_three_channels : 1;
  std::uint32_t first_channel : 11;
  std::uint16_t start, end;  ///< Of u, in 16ths of a pixel.
  std::uint32_t colour : 24;
  std::uint32_t gain_less_one : 8;

  RASTERFEED_PORTABLE int first_step() const { return start >> 4; }
  RASTERFEED_PORTABLE int last_step() const { return (end >> 4) + 1; }
  /// The middle one of the three pixels at this step.
  RASTERFEED_PORTABLE int middle_at(int step) const {
    return static_cast<std::int32_t>(v_at_zero + static_cast<std::uint32_t>(slope) * step) >> 16;
  }
};
static_assert(sizeof(Stroke) == 16);

/// trunc(rise * 65536 / run), for |rise| <= run. A float is off by at most one, which the remainder shows.
RASTERFEED_PORTABLE std::int32_t slope_of(std::int32_t rise, std::int32_t run) {
  const std::uint32_t size = rise < 0 ? -rise : rise;
  auto slope = static_cast<std::int32_t>(static_cast<float>(size) * 65536.0F / static_cast<float>(run));
  const auto rest = static_cast<std::int32_t>((size << 16) - static_cast<std::uint32_t>(slope) * run);
  slope += (rest >= run ? 1 : 0) - (rest < 0 ? 1 : 0);
  return rise < 0 ? -slope : slope;
}

/// False if nothing of the edge is on the image.
RASTERFEED_PORTABLE bool set_up_stroke(const Edge& edge, int width, int height, const StrokeTables& tables,
                                       Stroke& stroke) {
  constexpr std::int32_t to_fixed = 1 << (16 - subpixel_bits);
  Subpixel p{edge.from.x * to_fixed, edge.from.y * to_fixed};
  Subpixel q{edge.to.x * to_fixed, edge.to.y * to_fixed};
  const std::int32_t right = width * 65536 - 1;
  const std::int32_t bottom = height * 65536 - 1;
  // The signs tell which borders an end lies beyond. Few edges need clipping, which takes 64-bit arithmetic.
  if (((p.x & q.x) | (p.y & q.y) | ((right - p.x) & (right - q.x)) | ((bottom - p.y) & (bottom - q.y))) < 0)
    return false;
  if ((p.x | q.x | p.y | q.y | (right - p.x) | (right - q.x) | (bottom - p.y) | (bottom - q.y)) < 0) {
    FixedPoint from{p.x, p.y};
    FixedPoint to{q.x, q.y};
    if (!clip_stroke(from, to, width, height)) return false;
    p = {static_cast<std::int32_t>(from.x), static_cast<std::int32_t>(from.y)};
    q = {static_cast<std::int32_t>(to.x), static_cast<std::int32_t>(to.y)};
  }
  const std::int32_t dx = q.x - p.x;
  const std::int32_t dy = q.y - p.y;
  const bool along_x = (dx < 0 ? -dx : dx) > (dy < 0 ? -dy : dy);
  const bool backward = (along_x ? dx : dy) < 0;
  const Subpixel first = backward ? q : p;
  const std::int32_t u = along_x ? first.x : first.y;
  const std::int32_t v = along_x ? first.y : first.x;
  const std::int32_t run = (along_x ? dx : dy) * (backward ? -1 : 1);
  const std::int32_t slope = slope_of((along_x ? dy : dx) * (backward ? -1 : 1), run | 1);
  const auto back = static_cast<std::int32_t>((std::int64_t{-slope} * (u & 0xffff)) >> 16);
  stroke.v_at_zero = static_cast<std::uint32_t>(v + back + 32768 - slope * (u >> 16));
  stroke.slope = slope;
  stroke.along_x = along_x;
  stroke.is_fill = is_fill(static_cast<Form>(edge.shape.form));
  stroke.has_three_channels = edge.shape.has_three_channels;
  stroke.first_channel = edge.shape.first_channel;
  stroke.start = u >> 12;
  stroke.end = (u + run) >> 12;
  stroke.colour = edge.shape.colour;
  stroke.gain_less_one = tables.gain[(slope < 0 ? ~slope : slope) >> 11] - 1;
  return true;
}

/// A stroke as sums of a pixel's x and y, so that each pixel's share takes few instructions.
struct StrokeWeights {
  StrokeWeights() = default;
  RASTERFEED_PORTABLE explicit StrokeWeights(const Stroke& stroke)
      : along_x(stroke.along_x), distance_at_zero(stroke.v_at_zero + 65536), distance_a_step(stroke.slope + 65536) {
    const int gain = stroke.gain_less_one + 1;
    const int length = 8 * (stroke.end - stroke.start) + 4;
    weight_a_step = 128 * gain;
    head_at_zero = (124 - 8 * stroke.start) * gain;
    tail_at_zero = (132 + 8 * stroke.end) * gain;
    most_weight = (length < 256 ? length : 256) * gain;
  }

  /// From 0 to 255. The pixel must lie at one of the stroke's steps, at any distance across.
  RASTERFEED_PORTABLE int alpha_at(int x, int y, const std::uint8_t* falloff) const {
    const auto least = [](auto a, decltype(a) b) { return a < b ? a : b; };
    const int step = y + along_x * (x - y);
    // The weight rises over the first two steps and falls over the last two. A short stroke never reaches full weight.
    const int weight =
        least(least(head_at_zero + weight_a_step * step, tail_at_zero - weight_a_step * step), most_weight);
    // The distance is v minus the pixel's coordinate across the stroke, which is x + y - step.
    const std::uint32_t distance = distance_at_zero + distance_a_step * step - ((x + y) << 16);
    return ((weight >> 8) * falloff[least(distance >> 11, 127U)]) >> 8;
  }

  std::int32_t along_x;
  std::uint32_t distance_at_zero, distance_a_step;
  std::int32_t weight_a_step, head_at_zero, tail_at_zero, most_weight;
};

/// OpenCV's step `value += ((colour - value) * alpha + 127) >> 8`, twice. It takes one value, or two that lie 16 bits
/// apart.
RASTERFEED_PORTABLE std::uint32_t blended(std::uint32_t values, std::uint32_t colours, std::uint32_t alpha) {
  const auto high_bytes = [](std::uint32_t sums) {
#ifdef __CUDA_ARCH__
    return __byte_perm(sums, 0, 0x4341);
#else
    return sums >> 8 & 0x00ff00ff;
#endif
  };
  const std::uint32_t added = colours * alpha + 0x007f007f;
  return high_bytes(high_bytes(values * (256 - alpha) + added) * (256 - alpha) + added);
}

/// A fill's edge, as it crosses the rows from `top` up to `bottom`. It flips the parity of the pixels to its right.
struct alignas(16) Crossing {
  std::uint32_t x_at_zero;  ///< In 16.16, at row 0.
  std::uint32_t slope;
  std::uint16_t top, bottom;
  std::uint32_t shape_number;  ///< Edges with the same number are one fill.
};

/// False if the edge crosses no row of the image.
RASTERFEED_PORTABLE bool set_up_crossing(const Edge& edge, int height, Crossing& crossing) {
  constexpr std::int32_t to_fixed = 1 << (16 - subpixel_bits);
  const Subpixel upper = edge.from.y < edge.to.y ? edge.from : edge.to;
  const Subpixel lower = edge.from.y < edge.to.y ? edge.to : edge.from;
  const int top = upper.y >> subpixel_bits;
  const int bottom = lower.y >> subpixel_bits;
  if (top == bottom || top >= height || bottom <= 0) return false;
  crossing.slope = (lower.x - upper.x) * to_fixed / (bottom - top);
  crossing.x_at_zero = upper.x * to_fixed - crossing.slope * top;
  crossing.top = top > 0 ? top : 0;
  crossing.bottom = bottom < height ? bottom : height;
  crossing.shape_number = edge.shape_number;
  return true;
}

/// What a crossing does to 32 neighbouring pixels of one of its rows, a bit for each.
struct RowCrossing {
  RASTERFEED_PORTABLE RowCrossing(const Crossing& crossing, int left, int y)
      : x(static_cast<std::int32_t>(crossing.x_at_zero + crossing.slope * y - (left << 16))) {}

  /// The pixels whose parity it flips.
  RASTERFEED_PORTABLE std::uint32_t flipped() const { return x < 0 ? ~0U : (x >> 16 < 31 ? ~1U << (x >> 16) : 0); }
  /// Whether it passes exactly through a pixel. That one is inside, whatever its parity.
  RASTERFEED_PORTABLE bool hits_a_pixel() const { return (x & ~0x1f0000) == 0; }

  std::int32_t x;  ///< In 16.16, from the first of the pixels.
};

}  // namespace rasterfeed
