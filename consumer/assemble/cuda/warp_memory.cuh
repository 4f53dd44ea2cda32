#pragma once

#include "consumer/assemble/cuda/draw.h"

namespace rasterfeed::cuda {

/// A stroke as a thread needs it for one pixel.
struct alignas(16) ReadyStroke {
  StrokeWeights weights;
  /// For three channels, the colour. For one, its value, and above that the channel's first byte in the patch.
  std::uint32_t paint;
};

/// The shared memory of a warp that draws a patch. The patch's bytes follow it.
struct alignas(16) WarpMemory {
  union {
    std::uint32_t parity[32][Bands::patch_height];  ///< While insides are painted: for each fill, a bit for each pixel.
    ReadyStroke strokes[32];                        ///< While strokes are blended.
    std::uint32_t values[256];                      ///< The value table, while the patch is written.
  };
  int queue[64];
  std::uint32_t falloff[32];
  /// What the stage's last layer with fills has covered: for each 8 x 4 pixels a word, and in it a byte for each row.
  std::uint32_t covered[8];
};

}  // namespace rasterfeed::cuda
