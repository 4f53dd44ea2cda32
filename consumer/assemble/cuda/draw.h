#pragma once

#include "common/raster/strokes.h"
#include "consumer/assemble/cuda/expand.h"

namespace rasterfeed::cuda {

/// The kernels sort edges into at most 32 bands of rows and 16 of columns. A band is a whole number of the patches
/// that one warp draws.
struct Bands {
  static constexpr int patch_width = 32;
  static constexpr int patch_height = 8;
  static constexpr int most_masks = 32 + 2 * 16;

  static Bands of(int width, int height) {
    Bands bands{3, 5, 0, 0};
    while ((height - 1) >> bands.row_shift >= 32) ++bands.row_shift;
    while ((width - 1) >> bands.column_shift >= 16) ++bands.column_shift;
    bands.rows = ((height - 1) >> bands.row_shift) + 1;
    bands.columns = ((width - 1) >> bands.column_shift) + 1;
    return bands;
  }

  /// A mask has a bit for each edge, which says whether it may reach a band. There is one for each band of rows, one
  /// for the strokes in each band of columns, and one for the crossings in each.
  RASTERFEED_PORTABLE int masks() const { return rows + 2 * columns; }

  int row_shift, column_shift;  ///< From a pixel to its band.
  int rows, columns;
};

/// The scratch memory of one block of edges.
RASTERFEED_PORTABLE std::uint32_t block_bytes(int masks) {
  return edges_a_block * (sizeof(Stroke) + sizeof(Crossing)) + edges_a_block / 8 * masks;
}

/// One launch of the two kernels. It travels as their argument, and all its pointers are to the GPU.
struct Launch {
  static constexpr int most_samples = 256;
  static constexpr int most_slots = 64;

  struct Sample {
    static constexpr std::uint32_t head_unit = alignof(PackedSample);

    std::uint64_t head : 23;         ///< Where its PackedSample lies in its slot, in `head_unit`s.
    std::uint64_t first_block : 14;  ///< Of its scratch memory.
    std::uint64_t blocks : 13;
    std::uint64_t slot : 6;
    std::uint64_t row : 8;  ///< From `first_row`.
  };

  ImageTarget image;
  ResidentPoints resident;
  const StrokeTables* tables;
  std::byte* scratch;
  Bands bands;
  std::uint32_t first_row;
  std::uint32_t most_blocks;  ///< Of any one sample.
  int sample_count;
  const std::byte* slots[most_slots];
  Sample samples[most_samples];  ///< The kernels start them in this order.
};

/// Launches the kernels, and does not wait for them.
cudaError_t draw_images(const Launch& launch, cudaStream_t stream);

}  // namespace rasterfeed::cuda
