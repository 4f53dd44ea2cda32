#pragma once

#include <mutex>

#include "common/cuda/cuda.h"
#include "consumer/assemble/cuda/draw.h"
#include "consumer/assemble/cuda/staged_batch.h"
#include "consumer/assemble/resident_maps.h"

namespace rasterfeed::cuda {

/// Owns the GPU memory that drawing needs, and launches the kernels. Every call needs a DeviceScope.
class Drawer {
 public:
  /// Enough for the busiest sample that a producer packs. A batch that needs more is drawn in several launches.
  static constexpr std::size_t scratch_bytes = 128 << 20;

  Drawer(ImageShape image, const ResidentMaps& maps);

  /// Launches the kernels without waiting. Any thread may call it, with any stream.
  void draw(const StagedBatch& batch, const ImageTarget& image, cudaStream_t stream);

 private:
  Bands bands_;
  Memory scratch_, tables_, resident_x_, resident_y_;
  std::mutex mutex_;
  Event scratch_is_free_ = make_event();
};

}  // namespace rasterfeed::cuda
