#pragma once

#include "common/raster/strokes.h"
#include "consumer/assemble/cuda/expand.h"

namespace rasterfeed::cuda {

/// The kernels sort edges into at most 32 bands of rows and 32 of columns. A band is a whole number of the patches
/// that one warp draws.
struct Bands {
  static constexpr int patch_width = 32;
  static constexpr int patch_height = 8;

  static Bands of(int width, int height) {
    Bands bands{3, 5, 0, 0};
    while ((height - 1) >> bands.row_shift >= 32) ++bands.row_shift;
    while ((width - 1) >> bands.column_shift >= 32) ++bands.column_shift;
    bands.rows = ((height - 1) >> bands.row_shift) + 1;
    bands.columns = ((width - 1) >> bands.column_shift) + 1;
    return bands;
  }

  /// For each band of rows, for each band of columns for strokes, and for each again for crossings.
  RASTERFEED_PORTABLE int masks() const { return rows + 2 * columns; }

  int row_shift, column_shift;  ///< From a pixel to its band.
  int rows, columns;
};

/// What the first kernel leaves for the second. Each sample of a launch has room for `edges` edges.
struct Scratch {
  static constexpr std::uint32_t edges_a_block = 256;

  static std::uint32_t room_for(std::uint32_t edges) {
    return (edges + edges_a_block - 1) / edges_a_block * edges_a_block;
  }
  RASTERFEED_PORTABLE std::size_t sample_bytes() const {
    return edges * (sizeof(Stroke) + sizeof(Crossing)) + std::size_t{edges} / 8 * bands.masks();
  }

  RASTERFEED_PORTABLE Stroke* strokes(int sample) const {
    return reinterpret_cast<Stroke*>(memory + sample * sample_bytes());
  }
  RASTERFEED_PORTABLE Crossing* crossings(int sample) const {
    return reinterpret_cast<Crossing*>(strokes(sample) + edges);
  }
  /// A bit for each edge, which says whether it may reach that band.
  RASTERFEED_PORTABLE std::uint32_t* mask(int sample, int number) const {
    return reinterpret_cast<std::uint32_t*>(crossings(sample) + edges) + number * (edges / 32);
  }

  std::byte* memory;
  std::uint32_t edges;
  Bands bands;
};

/// All pointers are to the GPU.
struct Drawing {
  ImageTarget image;
  Scratch scratch;
  ResidentPoints resident;
  const StrokeTables* tables;
};

/// Draws samples whose directories are PackedSamples. It only launches its two kernels.
cudaError_t draw_images(const Runs& runs, const Drawing& drawing, cudaStream_t stream);

}  // namespace rasterfeed::cuda
