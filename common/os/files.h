#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "common/os/descriptor.h"

namespace rasterfeed {

namespace fs = std::filesystem;

/// Opens a regular file for reading. A pipe or a device, which could block for ever, is refused.
Descriptor open_for_reading(const fs::path& path);

/// The whole file. One of more than `max_bytes` is refused before it is read.
std::string read_file(const fs::path& path, std::size_t max_bytes);

void write_file(const fs::path& path, std::string_view bytes);

/// Like `mkdir -p`, with an error that names the folder.
void make_folders(const fs::path& path);

/// A new file that is written front to back. Every failure, a full disk included, throws and names the file.
class OutputFile {
 public:
  explicit OutputFile(fs::path path);
  void append(const void* data, std::size_t bytes);
  void sync();

 private:
  fs::path path_;
  Descriptor file_;
};

/// A whole file, mapped read-only. It holds no descriptor.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Puts a file of the same size at the same address, in one step. False if the size differs.
  bool replace_with(const fs::path& path) const;

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace rasterfeed
