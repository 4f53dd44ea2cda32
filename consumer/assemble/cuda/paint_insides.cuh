#pragma once

#include "consumer/assemble/cuda/candidates.cuh"
#include "consumer/assemble/cuda/patch.cuh"
#include "consumer/assemble/cuda/warp_memory.cuh"

namespace rasterfeed::cuda {

/// A shape's colour in the low three bytes, and in the top one whether it has three channels.
inline __device__ std::uint32_t paint_of(const PackedShape& shape) {
  return shape.colour | shape.has_three_channels << 24;
}

/// Paints those of this lane's eight pixels whose bits are set.
inline __device__ void paint_layer(const Patch& patch, int first_channel, std::uint32_t paint, std::uint32_t pixels) {
  if (pixels == 0) return;
  patch.paint(first_channel, pixels, paint & 0xff);
  if (paint >> 24 == 0) return;
  patch.paint(first_channel + 1, pixels, paint >> 8 & 0xff);
  patch.paint(first_channel + 2, pixels, paint >> 16 & 0xff);
}

/// Paints the pixels that crossings pass exactly. They are few, so the lanes take turns, and no two write at once.
inline __device__ void paint_hits(const Patch& patch, const Crossing& own, const PackedShape& shape,
                                  std::uint32_t rows) {
  for (unsigned rest = __ballot_sync(all_lanes, rows != 0); rest != 0; rest &= rest - 1) {
    for (; rows != 0 && __ffs(rest) - 1 == threadIdx.x; rows &= rows - 1) {
      const int row = __ffs(rows) - 1;
      const int pixel = row * Patch::width + (RowCrossing(own, patch.left, patch.top + row).x >> 16);
      for (int i = 0; i < (shape.has_three_channels != 0 ? 3 : 1); ++i) {
        if (patch.holds(shape.first_channel + i)) patch.at(pixel, shape.first_channel + i) = shape.colour >> 8 * i;
      }
    }
    __syncwarp();
  }
}

/// Paints the insides of a stage's fills, 32 crossings at a time. First each lane flips its crossing's pixels in the
/// parity of that crossing's fill. Then each lane owns eight pixels of one row, and goes through those fills.
///
/// Returns the first channel of the last layer that it painted, whose cover it leaves in `memory`, or -1.
inline __device__ int paint_insides(const Patch& patch, Candidates candidates, const Crossing* crossings,
                                    const PackedShape* shapes, WarpMemory& memory) {
  const int lane = threadIdx.x;
  // The parity of this lane's eight pixels. A fill's crossings may span several calls of take().
  std::uint32_t parity = 0;
  std::uint32_t covered = 0;
  std::uint32_t fill = ~0U;
  int channel = -1;
  std::uint32_t paint = 0;
  for (int edge = 0; candidates.take(edge);) {
    Crossing own{0, 0, 0, 0, ~0U};
    PackedShape shape{};
    if (edge >= 0) {
      own = crossings[edge];
      shape = shapes[own.shape_number];
    }
    reinterpret_cast<uint4*>(memory.parity)[lane] = {};
    reinterpret_cast<uint4*>(memory.parity)[32 + lane] = {};
    __syncwarp();

    // A fill's parity lies at the first lane that has one of its crossings.
    const std::uint32_t fill_before = __shfl_sync(all_lanes, own.shape_number, lane - 1);
    const unsigned firsts = __ballot_sync(all_lanes, edge >= 0 && (lane == 0 || own.shape_number != fill_before));
    std::uint32_t* const own_parity = memory.parity[(lane - __clz(firsts << (31 - lane))) & 31];
    std::uint32_t rows_hit = 0;
    const int end_row = min(own.bottom - patch.top, Patch::height);
#pragma unroll 1
    for (int row = max(own.top - patch.top, 0); row < end_row; ++row) {
      const RowCrossing crossing(own, patch.left, patch.top + row);
      atomicXor(own_parity + row, crossing.flipped());
      if (crossing.hits_a_pixel()) rows_hit |= 1U << row;
    }
    __syncwarp();
    paint_hits(patch, own, shape, rows_hit);

    for (unsigned rest = firsts; rest != 0; rest &= rest - 1) {
      const int first = __ffs(rest) - 1;
      const std::uint32_t fill_and_channel =
          __shfl_sync(all_lanes, own.shape_number << 16 | shape.first_channel, first);
      if (fill_and_channel != fill) {
        covered |= parity;
        parity = 0;
      }
      fill = fill_and_channel;
      // Within a stage, all fills of one layer have one colour.
      if (const int next = fill & 0xffff; next != channel) {
        paint_layer(patch, channel, paint, covered);
        covered = 0;
        channel = next;
        paint = __shfl_sync(all_lanes, paint_of(shape), first);
      }
      parity ^= reinterpret_cast<const std::uint8_t*>(memory.parity[first])[lane];
    }
    __syncwarp();
  }
  covered |= parity;
  paint_layer(patch, channel, paint, covered);
  reinterpret_cast<std::uint8_t*>(memory.covered)[lane % 4 * 8 + lane / 4] = covered;
  return channel;
}

}  // namespace rasterfeed::cuda
