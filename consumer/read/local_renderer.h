#pragma once

#include <functional>
#include <span>

#include "consumer/assemble/host/host_images.h"
#include "producer/draw_list/draw_list.h"

namespace rasterfeed {

/// Takes a renderer's steps and then the host assembler's on the calling thread, with a slot of that thread's own in
/// between. Any number of threads may use it at once.
class LocalRenderer {
 public:
  /// Writes a sample's record and its ragged rows, and fills the list if there is a picture. If it throws OutOfRoom, it
  /// is called again with more room.
  using Build = std::function<void(std::size_t row, std::byte* record, std::span<std::byte> ragged_room, DrawList&)>;

  explicit LocalRenderer(BatchFormat format);

  /// The caller fills in the keys that the dataset supplies.
  Batch make(std::size_t size, ImagePool& pool, const Build& build) const;

  const BatchFormat format;

 private:
  SlotLayout layout_;
  HostImages images_{format};
};

}  // namespace rasterfeed
