#pragma once

#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/host/expand.h"
#include "consumer/assemble/host/image_pool.h"

namespace rasterfeed {

/// Makes the images of batches on the CPU.
class HostImages {
 public:
  explicit HostImages(const BatchFormat& format) {
    for (const BatchFormat::Image& image : format.images()) {
      expansions_.push_back({image.shape, format.channels_last, size_of(format.image_dtype),
                             value_table(format.image_dtype), image.first_channel});
    }
  }

  /// `format` is the batch's own, in which the same images may lie at other places.
  static void reserve(const BatchFormat& format, Batch& batch, ImagePool& pool) {
    for (const BatchFormat::Image& image : format.images()) {
      Array& array = batch.arrays[image.entry];
      array.owner = pool.take(array.bytes());
      array.data = array.owner.get();
    }
  }

  /// Writes one sample's tiles into a row of each image.
  void expand(const std::byte* slot, const BlockEntry* directory, const BatchFormat& format, const Batch& batch,
              std::size_t row) const {
    for (std::size_t i = 0; i < expansions_.size(); ++i) {
      const Expansion& expansion = expansions_[i];
      auto* const rows = static_cast<std::byte*>(batch.arrays[format.images()[i].entry].data);
      expand_on_host(expansion, slot, directory, rows + row * expansion.image.values() * expansion.value_bytes);
    }
  }

 private:
  std::vector<Expansion> expansions_;
};

}  // namespace rasterfeed
