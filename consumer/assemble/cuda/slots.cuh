#pragma once

#include "common/sample/tiles.h"
#include "consumer/assemble/cuda/expand.h"

/// How kernels find a sample in the slots' copies, and how they store an image's values.
namespace rasterfeed::cuda {

struct Sample {
  const std::byte* slot;
  const std::byte* record;
  const std::byte* directory;
  std::size_t row;
};

/// The sample that this thread block works on.
inline __device__ Sample own_sample(const Runs& runs) {
  const std::uint32_t row = runs.runs[0].first_row + blockIdx.y;
  int found = 0;
  for (int step = Runs::capacity / 2; step > 0; step /= 2) {
    if (found + step < runs.count && runs.runs[found + step].first_row <= row) found += step;
  }
  const Run& run = runs.runs[found];
  const std::size_t index = row - run.first_row;
  return {run.slot, run.slot + run.first_record + index * runs.record_bytes,
          run.slot + run.first_directory + index * runs.directory_bytes, row};
}

/// A tile's rows of eight bytes, or its background.
struct Tile {
  __device__ Tile(const std::byte* slot, const std::byte* directory, const ImageTarget& image, int channel, int tile_x,
                  int tile_y) {
    const int across = (image.width + block_side - 1) / block_side;
    const int down = (image.height + block_side - 1) / block_side;
    const uint2 entry = __ldg(reinterpret_cast<const uint2*>(directory) +
                              (channel * down + tile_y / tiles_across) * across + tile_x / tiles_across);
    const unsigned bit = 1U << (tile_y % tiles_across * tiles_across + tile_x % tiles_across);
    background = (entry.y >> 16) * 0x01010101U;
    const std::size_t number = entry.x + __popc(entry.y & (bit - 1));
    rows = (entry.y & bit) != 0 ? reinterpret_cast<const uint2*>(slot + number * tile_bytes) : nullptr;
  }

  __device__ uint2 row(int y) const { return rows != nullptr ? __ldg(rows + y) : make_uint2(background, background); }

  const uint2* rows;
  unsigned background;
};

inline __device__ unsigned byte_of(uint2 bytes, int i) { return (i < 4 ? bytes.x : bytes.y) >> (i % 4 * 8) & 0xff; }

}  // namespace rasterfeed::cuda
