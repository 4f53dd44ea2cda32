#pragma once

#include "consumer/assemble/cuda/draw.h"

namespace rasterfeed::cuda {

/// The sample that this thread block works on, and its part of the scratch memory.
struct Work {
  __device__ explicit Work(const Launch& launch)
      : entry(launch.samples[blockIdx.y]),
        slot(launch.slots[entry.slot]),
        sample(*in_slot<PackedSample>(slot, entry.head_at)),
        room(blocks_for(sample.edges) * edges_a_block),
        strokes(reinterpret_cast<Stroke*>(launch.scratch + entry.first_block * block_bytes(launch.bands.masks()))) {}

  __device__ Crossing* crossings() const { return reinterpret_cast<Crossing*>(strokes + room); }
  __device__ std::uint32_t* mask(int number) const {
    return reinterpret_cast<std::uint32_t*>(crossings() + room) + number * (room / 32);
  }

  Launch::Sample entry;
  const std::byte* slot;
  const PackedSample& sample;
  std::uint32_t room;  ///< In edges.
  Stroke* strokes;
};

}  // namespace rasterfeed::cuda
