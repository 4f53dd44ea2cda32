#pragma once

#include <memory>
#include <optional>
#include <span>

#include "common/protocol/stream_spec.h"
#include "producer/gl/buffer.h"

/// What the GL renderer needs of CUDA. A build without the toolkit finds no GPU.
namespace rasterfeed::gl {

std::optional<GpuUuid> find_gpu(int device);

/// As sysfs writes it. Empty if there is no such GPU.
std::string pci_address(int device);

/// Pins a ring for as long as the result lives. Empty if the driver refuses.
std::shared_ptr<void> pin_for_copies(int device, std::span<std::byte> ring);

/// A buffer that GL uses and CUDA copies into or out of. Such copies are faster than GL's, and do not hold the GPU.
class CopiedBuffer {
 public:
  /// Call this on the context's thread. Returns null if the driver cannot share memory between GL and CUDA.
  static std::unique_ptr<CopiedBuffer> create(int device, std::size_t bytes);
  virtual ~CopiedBuffer() = default;

  virtual const Buffer& buffer() const = 0;
  /// On any thread, once GL has finished. It sleeps until the copy is done.
  virtual void copy_out(std::size_t offset, std::span<std::byte> to) = 0;

  /// Pinned host memory of the buffer's size, made on first use. Empty if the driver refuses.
  virtual std::span<std::byte> staging() = 0;
  /// Copies the start of staging() into the buffer, and sleeps until the copy is done.
  virtual void copy_in(std::size_t bytes) = 0;
};

}  // namespace rasterfeed::gl
