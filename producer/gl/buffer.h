#pragma once

#include <cstddef>
#include <optional>
#include <utility>

namespace rasterfeed::gl {

/// A GL buffer. Only the context's thread may make, use or destroy it; any thread may use mapped().
class Buffer {
 public:
  Buffer() = default;
  static Buffer on_device(std::size_t bytes, const void* contents = nullptr);
  static Buffer for_upload(std::size_t bytes);
  static Buffer for_download(std::size_t bytes);
  /// Wraps memory that CUDA exported. Returns nullopt if the driver cannot import it.
  static std::optional<Buffer> import(int fd, std::size_t bytes);

  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  unsigned name() const { return name_; }
  std::size_t size() const { return size_; }
  std::byte* mapped() const { return mapped_; }

  void read(std::size_t offset, std::size_t bytes, void* to) const;

 private:
  Buffer(std::size_t bytes, const void* contents, unsigned access);

  unsigned name_ = 0;
  unsigned memory_ = 0;
  std::size_t size_ = 0;
  std::byte* mapped_ = nullptr;
};

}  // namespace rasterfeed::gl
