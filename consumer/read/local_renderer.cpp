#include "consumer/read/local_renderer.h"

#include <array>
#include <memory>

#include "producer/cpu/painter.h"

namespace rasterfeed {
namespace {

/// Memory that grows, and is never cleared, so only the pages that samples fill are ever touched.
class Slot {
 public:
  std::span<std::byte> at_least(std::size_t bytes) {
    if (const std::size_t lines = bytes / sizeof(Line) + 1; lines > size_) {
      lines_ = std::make_unique_for_overwrite<Line[]>(lines);
      size_ = lines;
    }
    return std::as_writable_bytes(std::span(lines_.get(), size_));
  }

 private:
  struct alignas(tile_bytes) Line {
    std::array<std::byte, tile_bytes> bytes;
  };

  std::unique_ptr<Line[]> lines_;
  std::size_t size_ = 0;
};

}  // namespace

LocalRenderer::LocalRenderer(BatchFormat format)
    : format(std::move(format)), layout_(this->format.spec_for({}).slot()) {}

Batch LocalRenderer::make(std::size_t size, ImagePool& pool, const Build& build) const {
  static thread_local Slot memory;
  static thread_local DrawList list;
  static thread_local CpuPainter painter;
  const BatchFormat::TakeMemory take_large = [&pool](std::size_t bytes) { return pool.take(bytes); };
  pool.require_room((format.image_bytes + format.host_field_bytes) * size, 1);
  Batch batch = format.make_batch(static_cast<std::int64_t>(size), take_large);
  HostImages::reserve(format, batch, pool);
  RaggedRows ragged = format.make_ragged_rows(size);
  std::span<std::byte> slot = memory.at_least(layout_.least_slot_bytes());
  for (std::size_t row = 0; row < size; ++row) {
    while (true) {
      try {
        build(row, slot.data(), slot.subspan(layout_.record_bytes), list);
        break;
      } catch (const OutOfRoom& shortage) {
        slot = memory.at_least(layout_.record_bytes + shortage.room_to_try());
      }
    }
    format.scatter(slot.data(), batch, row, ragged, take_large);
    if (!format.draws()) continue;

    // The ragged rows have been copied, so the picture may take their place.
    auto* const directory = reinterpret_cast<BlockEntry*>(&slot[layout_.directory_at(1, 0)]);
    TileWriter writer(slot, layout_.tiles_at(1));
    painter.draw(list, directory, writer);
    images_.expand(slot.data(), directory, format, batch, row);
  }
  format.join(ragged, batch, take_large);
  return batch;
}

}  // namespace rasterfeed
