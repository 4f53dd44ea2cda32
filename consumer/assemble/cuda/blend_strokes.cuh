#pragma once

#include "consumer/assemble/cuda/candidates.cuh"
#include "consumer/assemble/cuda/patch.cuh"
#include "consumer/assemble/cuda/warp_memory.cuh"

namespace rasterfeed::cuda {

/// The pixels of the patch that a stroke may change: those whose column and row both have a bit.
struct Footprint {
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
  bool is_hidden_by_cover = false;  ///< A fill's own colour, blended into its inside, changes nothing.
};

inline __device__ Footprint footprint_of(const Stroke& stroke, const Patch& patch) {
  const bool along_x = stroke.along_x != 0;
  const int start = along_x ? patch.left : patch.top;
  const int first = max(stroke.first_step(), start);
  const int last = min(stroke.last_step(), start + (along_x ? Patch::width : Patch::height) - 1);
  const int across = along_x ? patch.top : patch.left;
  const std::uint32_t steps = bit_range(first - start, last - start);
  const std::uint32_t sides = bit_range(min(stroke.middle_at(first), stroke.middle_at(last)) - 1 - across,
                                        max(stroke.middle_at(first), stroke.middle_at(last)) + 1 - across);
  return along_x ? Footprint{steps, sides} : Footprint{sides, steps};
}

/// Calls `blend(x, y, strokes)` for each 8 x 4 pixels that any lane's stroke may reach. Every lane first says which of
/// them its stroke may reach. Transposed, those bits tell every lane which strokes may reach its pixel.
template <typename Blend>
__device__ void for_each_pixel(const Footprint& footprint, const WarpMemory& memory, const Blend& blend) {
  const int lane = threadIdx.x;
#pragma unroll 1
  for (int top = 0; top < Patch::height; top += 4) {
    const std::uint32_t rows = ((footprint.rows >> top & 15) * 0x204081 & 0x01010101) * 0xff;  // Each bit as a byte.
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      std::uint32_t pixels = __byte_perm(footprint.columns, 0, quarter * 0x1111) & rows;
      if (footprint.is_hidden_by_cover) pixels &= ~memory.covered[2 * quarter + top / 4];
      if (__any_sync(all_lanes, pixels != 0) != 0)
        blend(8 * quarter + lane % 8, top + lane / 8, transposed(pixels, lane));
    }
  }
}

inline __device__ int alpha_of(const ReadyStroke& stroke, int x, int y, const WarpMemory& memory) {
  return stroke.weights.alpha_at(x, y, reinterpret_cast<const std::uint8_t*>(memory.falloff));
}

/// For strokes of any layers that have one channel.
inline __device__ void blend_single_channels(const Patch& patch, const Footprint& footprint, const WarpMemory& memory) {
  for_each_pixel(footprint, memory, [&](int x, int y, std::uint32_t strokes) {
    std::uint8_t* const pixel = &patch.at(y * Patch::width + x, patch.first_channel);
    for (; strokes != 0; strokes &= strokes - 1) {
      const ReadyStroke stroke = memory.strokes[__ffs(strokes) - 1];
      std::uint8_t& value = pixel[stroke.paint >> 8];
      value = blended(value, stroke.paint & 0xff, alpha_of(stroke, patch.left + x, patch.top + y, memory));
    }
  });
}

/// For strokes of one layer that has three. A pixel stays in registers from its first stroke to its last.
inline __device__ void blend_colour_layer(const Patch& patch, int channel, const Footprint& footprint,
                                          const WarpMemory& memory) {
  // The layer can lie partly in another pass.
  const bool held[3] = {patch.holds(channel), patch.holds(channel + 1), patch.holds(channel + 2)};
  for_each_pixel(footprint, memory, [&](int x, int y, std::uint32_t strokes) {
    if (strokes == 0) return;
    const auto value = [&](int i) -> std::uint8_t& { return patch.at(y * Patch::width + x, channel + i); };
    std::uint32_t red_and_blue = (held[0] ? value(0) : 0) | (held[2] ? value(2) : 0) << 16;
    std::uint32_t green = held[1] ? value(1) : 0;
    for (; strokes != 0; strokes &= strokes - 1) {
      const ReadyStroke stroke = memory.strokes[__ffs(strokes) - 1];
      const int alpha = alpha_of(stroke, patch.left + x, patch.top + y, memory);
      red_and_blue = blended(red_and_blue, stroke.paint & 0x00ff00ff, alpha);
      green = blended(green, __byte_perm(stroke.paint, 0, 0x4441), alpha);
    }
    if (held[0]) value(0) = red_and_blue;
    if (held[1]) value(1) = green;
    if (held[2]) value(2) = red_and_blue >> 16;
  });
}

/// Blends a stage's strokes, 32 at a time. Layers share no channel, so only the order within each matters.
inline __device__ void blend_strokes(const Patch& patch, Candidates candidates, const Stroke* strokes,
                                     int covered_channel, WarpMemory& memory) {
  constexpr int single_channels = -1;
  for (int edge = 0; candidates.take(edge);) {
    Footprint footprint;
    int group = single_channels;
    if (edge >= 0) {
      const Stroke stroke = strokes[edge];
      const int channel = stroke.first_channel;
      if (stroke.has_three_channels != 0) group = channel;
      if (group != single_channels || patch.holds(channel)) footprint = footprint_of(stroke, patch);
      footprint.is_hidden_by_cover = stroke.is_fill != 0 && channel == covered_channel;
      const std::uint32_t first_byte =
          group == single_channels ? (channel - patch.first_channel) * patch.channel_stride : 0;
      memory.strokes[threadIdx.x] = {StrokeWeights(stroke), stroke.colour | first_byte << 8};
    }
    __syncwarp();
    for (unsigned rest = __ballot_sync(all_lanes, footprint.columns != 0); rest != 0;) {
      const int next = __shfl_sync(all_lanes, group, __ffs(rest) - 1);
      rest &= __ballot_sync(all_lanes, group != next);
      const Footprint own = group == next ? footprint : Footprint{};
      if (next == single_channels) {
        blend_single_channels(patch, own, memory);
      } else {
        blend_colour_layer(patch, next, own, memory);
      }
    }
    __syncwarp();
  }
}

}  // namespace rasterfeed::cuda
