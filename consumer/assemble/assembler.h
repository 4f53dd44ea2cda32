#pragma once

#include <algorithm>
#include <atomic>

#include "common/ipc/ring.h"
#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/resident_maps.h"

namespace rasterfeed {

/// A batch that was requested and has not yet been yielded.
struct PendingBatch {
  std::vector<std::int64_t> indices;
  std::vector<SampleRef> samples;
  std::string edits;  ///< The edits that a rollout's samples refer to. All batches in flight have the same.
  /// Has the same image and records as the assembler's format. Only the keys may differ, as between agents and the ego.
  const BatchFormat* format = nullptr;
  Batch batch;
  RaggedRows ragged;
  std::shared_ptr<void> staged;  ///< Private to the assembler.

  // The members from here on are private to the feed.
  Ticket first = 0;
  std::vector<bool> answered;
  std::size_t unanswered = 0;
  std::size_t missing = 0;
  std::optional<Error> error;
  std::size_t error_row = 0;
  bool dropped = false;
};

/// Consecutive samples of a slot that are consecutive rows of a batch.
struct Piece {
  std::shared_ptr<PendingBatch> pending;
  std::size_t first_row;
  std::size_t first_in_slot;
  std::size_t count;
};

/// A stream's rings. A launcher that replaces a dead one gets new ones, since old renderers may still be writing.
struct Rings {
  std::unique_ptr<Ring> host;
  SpecDigest digest{};  ///< The digest of the spec in the host ring.
  int device_fd = -1;
  std::byte* device = nullptr;
  std::shared_ptr<void> device_owner;
  std::shared_ptr<void> pinning;  ///< Destroyed before `host`.
};

/// How large a stream's records are, together with their ragged rows, which only its slots show. Thread-safe.
class RecordSize {
 public:
  void note(const SlotLayout& layout, const message::Filled& filled) {
    if (layout.ragged_room == 0) return;
    // It falls slowly, so that a few small samples do not make the loader ask for very many large ones.
    ragged_ = std::max<std::size_t>(layout.record_at(filled.planned) / filled.count, ragged_ / 16 * 15);
  }
  std::size_t bytes(const SlotLayout& layout) const { return std::max<std::size_t>(layout.record_bytes, ragged_); }

 private:
  std::atomic<std::size_t> ragged_ = 0;
};

/// Assembles batches from slots, for one kind of device.
class Assembler {
 public:
  virtual ~Assembler() = default;

  /// How many threads should call drain().
  virtual int drain_threads() const = 0;
  /// How many batches of this size to have under way, if the renderers want `samples` to work on.
  virtual std::size_t depth(std::size_t batch_size, std::size_t samples) const = 0;

  /// The UUID of the batches' GPU, or zeros for the CPU.
  virtual GpuUuid gpu() const { return {}; }

  /// Called before each ring is made. An assembler may ask for shapes in place of tiles.
  virtual void choose_slot_format(const message::Welcome&, StreamSpec&) {}
  /// Adds a device ring to `rings` and `spec`, if it can.
  virtual void offer_device_ring(RingShape, Rings&, StreamSpec&) {}
  virtual void pin(Rings&) {}

  /// Called before the batch is requested from the renderers.
  virtual void reserve(PendingBatch& pending) = 0;
  /// Takes the pieces out of the slot, which may be filled again as soon as this returns. Slots come in any order and
  /// this never waits for another, so a small ring cannot deadlock.
  virtual void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) = 0;
  /// Called on the trainer's thread, once every piece is drained.
  virtual void finish(PendingBatch&) {}
};

class ImagePool;

std::unique_ptr<Assembler> make_host_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               std::shared_ptr<ImagePool> pool);

/// What the CUDA assembler needs in order to draw shapes itself.
struct CudaDrawing {
  std::function<ResidentMaps()> read_maps;
  std::function<std::shared_ptr<void>(std::size_t bytes)> take_host_memory;  ///< For the image of a batch on the CPU.
};

/// The GPU that gets the batches, or else the one that draws them.
inline int gpu_of(const LoaderOptions& options) {
  if (options.device.is_cuda()) return options.device.gpu;
  return options.renderers.gpus.empty() ? 0 : options.renderers.gpus[0];
}

std::unique_ptr<Assembler> make_cuda_assembler(const BatchFormat& format, const SlotLayout& layout,
                                               const LoaderOptions& options, const CudaDrawing& drawing);

}  // namespace rasterfeed
