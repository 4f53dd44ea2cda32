#include "consumer/assemble/assembler.h"

#include <algorithm>

#include "common/os/cores.h"
#include "consumer/assemble/host/expand.h"
#include "consumer/assemble/host/image_pool.h"

namespace rasterfeed {
namespace {

/// Expands each slot straight into its batch.
class HostAssembler : public Assembler {
 public:
  HostAssembler(const BatchFormat& format, const SlotLayout& layout, std::shared_ptr<ImagePool> pool)
      : format_(format),
        layout_(layout),
        expansion_{format.image, format.channels_last, size_of(format.image_dtype), value_table(format.image_dtype)},
        image_bytes_(format.image_entry() ? format.image.values() * expansion_.value_bytes : 0),
        pool_(std::move(pool)) {}

  int drain_threads() const override { return std::clamp(cores_for_this_rank() / 2, 2, 12); }

  std::size_t depth(std::size_t batch_size, std::size_t samples) const override {
    constexpr std::size_t most_bytes = 1 << 30;
    const std::size_t affordable = most_bytes / (image_bytes_ + format_.record_bytes);
    return std::max<std::size_t>(std::min(2 * samples, affordable) / batch_size, 2);
  }

  void reserve(PendingBatch& pending) override {
    const std::optional<std::size_t> entry = pending.format->image_entry();
    if (!entry) return;
    Array& image = pending.batch.arrays[*entry];
    image.owner = pool_->take(image.bytes());
    image.data = image.owner.get();
  }

  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    const std::byte* slot = rings.host->slot(filled.slot).data();
    for (const Piece& piece : pieces) {
      const Batch& batch = piece.pending->batch;
      const std::optional<std::size_t> image = piece.pending->format->image_entry();
      for (std::size_t i = 0; i < piece.count; ++i) {
        const std::size_t row = piece.first_row + i;
        piece.pending->format->scatter(slot + layout_.record_at(piece.first_in_slot + i), batch, row);
        if (!image) continue;
        const std::byte* directory = slot + layout_.directory_at(filled.planned, piece.first_in_slot + i);
        expand_on_host(expansion_, slot, reinterpret_cast<const BlockEntry*>(directory),
                       static_cast<std::byte*>(batch.arrays[*image].data) + row * image_bytes_);
      }
    }
  }

 private:
  BatchFormat format_;
  SlotLayout layout_;
  Expansion expansion_;
  std::size_t image_bytes_;
  std::shared_ptr<ImagePool> pool_;
};

}  // namespace

std::unique_ptr<Assembler> make_host_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               std::shared_ptr<ImagePool> pool) {
  return std::make_unique<HostAssembler>(format, layout, std::move(pool));
}

}  // namespace rasterfeed
