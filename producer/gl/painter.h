#pragma once

#include <span>

#include "common/config/config.h"
#include "common/sample/tiles.h"
#include "producer/gl/cuda_link.h"

struct __GLsync;

namespace rasterfeed::gl {

/// The largest buffer that every driver's shaders can address.
inline constexpr std::size_t most_buffer_bytes = 128 << 20;

/// The buffers of one job under way.
class Workspace {
 public:
  /// With a CUDA device number, which must be the context's GPU, lists travel by CUDA where the driver allows it.
  explicit Workspace(std::optional<int> device = std::nullopt);

  /// Where a ListUpload writes. Growing it loses its contents.
  std::span<std::byte> upload_memory() const {
    return copied_lists_ ? copied_lists_->staging() : std::span(upload_.mapped(), upload_.size());
  }
  void reserve_upload(std::size_t bytes);
  /// On any thread, before Painter::start().
  void send_lists(std::size_t bytes) const {
    if (copied_lists_) copied_lists_->copy_in(bytes);
  }

 private:
  friend class Painter;
  std::optional<int> device_;
  std::unique_ptr<CopiedBuffer> copied_lists_;  ///< If set, it replaces the next two buffers.
  Buffer upload_, lists_, counters_, download_;
  std::array<Buffer, 2> saved_blocks_;
  __GLsync* fence_ = nullptr;
};

struct Dispatch {
  ImageShape image;
  SlotLayout layout;
  std::size_t planned = 0;
  std::size_t samples = 0;
  std::size_t layers = 0;
  std::size_t list_bytes = 0;
  const Buffer* slot = nullptr;
  std::size_t slot_offset = 0;
  std::size_t slot_bytes = 0;
};

struct Painted {
  std::size_t samples = 0;  ///< How many leading samples are complete. It is 0 if the slot filled before the first was.
  std::size_t bytes = 0;
};

/// Runs the compute shader. It needs a current context.
class Painter {
 public:
  explicit Painter(bool software);
  Painter(const Painter&) = delete;
  ~Painter();

  /// Returns at once, so that several workspaces can be under way.
  void start(Workspace& workspace, const Dispatch& dispatch) const;
  /// Returns nullopt if the GPU is still at work after `timeout_ns`.
  std::optional<Painted> finish(Workspace& workspace, const Dispatch& dispatch, std::uint64_t timeout_ns) const;

 private:
  void run(Workspace& workspace, const Dispatch& dispatch, std::uint32_t resumed_blocks) const;

  unsigned program_ = 0;
  Buffer tables_;
  bool software_;
};

}  // namespace rasterfeed::gl
