#pragma once

#include "consumer/assemble/cuda/draw.h"

namespace rasterfeed::cuda {

/// Data-centre GPUs hold twice as many threads as the others, provided that the kernels use few enough registers.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int set_up_blocks_at_once = 6;
constexpr int patches_at_once = 32;
#else
constexpr int set_up_blocks_at_once = 4;
constexpr int patches_at_once = 16;
#endif

/// The sample that this thread block works on, and its part of the scratch memory.
struct Work {
  __device__ explicit Work(const Launch& launch)
      : entry(launch.samples[blockIdx.y]),
        slot(launch.slots[entry.slot]),
        sample(*in_slot<PackedSample>(slot, entry.head * Launch::Sample::head_unit)),
        room(entry.blocks * edges_a_block),
        strokes(reinterpret_cast<Stroke*>(launch.scratch + entry.first_block * block_bytes(launch.bands.masks()))) {}

  __device__ Crossing* crossings() const { return reinterpret_cast<Crossing*>(strokes + room); }
  __device__ std::uint32_t* mask(int number) const {
    return reinterpret_cast<std::uint32_t*>(crossings() + room) + number * (room / 32);
  }
  /// A warp reads a mask one cache line at a time, and would stall on each. So its lanes first prefetch 32 lines.
  __device__ void prefetch_mask(int number) const {
#ifdef __CUDA_ARCH__
    if (threadIdx.x * 32 * 32 < room) asm volatile("prefetch.global.L2 [%0];" ::"l"(mask(number) + 32 * threadIdx.x));
#endif
  }

  Launch::Sample entry;
  const std::byte* slot;
  const PackedSample& sample;
  std::uint32_t room;  ///< In edges.
  Stroke* strokes;
};

}  // namespace rasterfeed::cuda
