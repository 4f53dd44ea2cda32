#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/descriptor.h"

namespace rasterfeed {

namespace fs = std::filesystem;

/// Opens a regular file for reading. A pipe or a device, which could block for ever, is refused.
Descriptor open_for_reading(const fs::path& path);

/// The whole file. One of more than `max_bytes` is refused before it is read.
std::string read_file(const fs::path& path, std::size_t max_bytes);

void write_file(const fs::path& path, std::string_view bytes);

/// These follow links, and are false for a path that cannot be looked at.
bool path_exists(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);

/// Removes a scratch folder with all that is left in it.
struct RemovedAtEnd {
  ~RemovedAtEnd() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
  fs::path folder;
};

/// Like `mkdir -p`, with an error that names the folder.
void make_folders(const fs::path& path);

/// The names of a folder's entries, sorted. There are none if it is absent, no folder, or may not be read.
std::vector<std::string> names_in(const fs::path& folder);

/// The path without links, or as it is if it does not exist.
fs::path resolved(const fs::path& path);

/// Whether the path is a glob: it does not exist, and its missing part contains one of the shell's wildcards.
bool is_pattern(const fs::path& path);
/// What a pattern matches, sorted. Its leading folders that exist are taken literally.
std::vector<fs::path> expand_pattern(const fs::path& pattern);

/// A new file that is written front to back. Every failure, a full disk included, throws and names the file.
class OutputFile {
 public:
  explicit OutputFile(fs::path path);
  void append(const void* data, std::size_t bytes);
  /// Later bytes are appended at the new end.
  void truncate(std::uint64_t bytes);
  /// Waits until all is on the disk. That can take minutes, so `on_progress` is called after each part.
  void sync(const std::function<void()>& on_progress = {});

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
