#include "consumer/assemble/assembler.h"

#include <algorithm>
#include <atomic>

#include "common/os/cores.h"
#include "consumer/assemble/host/host_images.h"

namespace rasterfeed {
namespace {

/// Expands each slot straight into its batch.
class HostAssembler : public Assembler {
 public:
  HostAssembler(const BatchFormat& format, const SlotLayout& layout, std::shared_ptr<ImagePool> pool)
      : format_(format), layout_(layout), images_(format), pool_(std::move(pool)) {}

  int drain_threads() const override { return std::clamp(cores_for_this_rank() / 2, 2, 12); }

  std::size_t depth(std::size_t batch_size, std::size_t samples) const override {
    constexpr std::size_t most_bytes = 1 << 30;
    const std::size_t affordable = most_bytes / (format_.image_bytes + record_size_.bytes(layout_));
    return std::max<std::size_t>(std::min(2 * samples, affordable) / batch_size, 2);
  }

  void reserve(PendingBatch& pending) override {
    HostImages::reserve(*pending.format, pending.batch, *pool_);
    pending.staged = std::make_shared<RowsToCome>(pending.samples.size());
  }

  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    const std::byte* slot = rings.host->slot(filled.slot).data();
    record_size_.note(layout_, filled);
    const BatchFormat::TakeMemory take_large = [this](std::size_t bytes) { return pool_->take(bytes); };
    for (const Piece& piece : pieces) {
      const Batch& batch = piece.pending->batch;
      for (std::size_t i = 0; i < piece.count; ++i) {
        const std::size_t row = piece.first_row + i;
        piece.pending->format->scatter(slot + layout_.record_at(piece.first_in_slot + i), batch, row,
                                       piece.pending->ragged, take_large);
        const std::byte* directory = slot + layout_.directory_at(filled.planned, piece.first_in_slot + i);
        images_.expand(slot, reinterpret_cast<const BlockEntry*>(directory), *piece.pending->format, batch, row);
      }
      // Joining copies all ragged rows, which the trainer's thread should not have to do.
      if ((*static_cast<RowsToCome*>(piece.pending->staged.get()) -= piece.count) == 0) {
        piece.pending->format->join(piece.pending->ragged, piece.pending->batch, take_large);
      }
    }
  }

 private:
  using RowsToCome = std::atomic<std::size_t>;

  BatchFormat format_;
  SlotLayout layout_;
  RecordSize record_size_;
  HostImages images_;
  std::shared_ptr<ImagePool> pool_;
};

}  // namespace

std::unique_ptr<Assembler> make_host_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               std::shared_ptr<ImagePool> pool) {
  return std::make_unique<HostAssembler>(format, layout, std::move(pool));
}

}  // namespace rasterfeed
