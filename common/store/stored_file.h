#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "common/os/files.h"
#include "common/store/damage.h"

/// Mapped files whose bytes are checked as they are read, and what follows when a check fails.
namespace rasterfeed {

inline constexpr std::size_t checksum_block_bytes = 1 << 16;
/// These files lie two levels above the stored files of a user's own data.
inline constexpr const char* logs_marker_name = "rasterfeed-logs.json";
inline constexpr const char* dataset_manifest_name = "rasterfeed-dataset.json";
inline constexpr const char* dataset_parts_folder = "parts";

std::uint64_t hash_bytes(const void* data, std::size_t size);

/// How many bytes rows of this size take together with their checksums.
constexpr std::uint64_t with_checksums(std::uint64_t bytes) {
  return bytes + (bytes + checksum_block_bytes - 1) / checksum_block_bytes * sizeof(std::uint64_t);
}

/// Builds a damaged store again, in its place. The same source gives the same bytes, so readers can go on.
using Rebuild = std::function<void()>;

/// Runs `read`, and after damage builds the store again and repeats it.
template <typename Read>
auto with_repair(const Rebuild& rebuild, const Read& read) {
  constexpr int most_rebuilds = 3;
  for (int rebuilds = 0; rebuild && rebuilds < most_rebuilds; ++rebuilds) {
    try {
      return read();
    } catch (const StoreDamaged&) {
      rebuild();
    }
  }
  return read();
}

/// Throws with the fix that suits the file's owner. It leaves no mark: damage that shows when a store is opened will
/// show to the builder too, and a mark could land on an intact store that another process has just put in this place.
[[noreturn]] void report_damage(const fs::path& file, std::string_view why);
/// The same for damage that the builder would not see. In the cache, it first creates the file `mark`.
[[noreturn]] void mark_damage(const fs::path& file, const fs::path& mark, std::string_view why);

/// As read_file, but a file that is gone or unreadable is damage like any other.
std::string read_stored(const fs::path& file, std::size_t max_bytes);

struct Chunk;

class StoredFile {
 public:
  /// If `is_shared`, all who open this file in this process use one mapping, because a process may have only so many.
  StoredFile(fs::path path, fs::path mark, Rebuild rebuild, bool is_shared);

  const fs::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return mapped_->bytes(); }
  /// Returns once that block is intact, which may take a rebuild.
  void verify(const Chunk& chunk, std::uint64_t block) const;
  [[noreturn]] void damaged(std::string_view why) const { mark_damage(path_, mark_, why); }

 private:
  fs::path path_;
  fs::path mark_;
  Rebuild rebuild_;
  std::shared_ptr<const MappedFile> mapped_;
};

/// Consecutive rows of one column, which their checksums follow in the file. Each block is compared with its checksum
/// when it is first read.
struct Chunk {
  /// `begin` and `end` count through the whole column.
  const std::byte* checked(std::uint64_t begin, std::uint64_t end) const {
    if (begin < first || end - first > size) refuse_range();
    for (auto block = (begin - first) / checksum_block_bytes; block * checksum_block_bytes < end - first; ++block) {
      if (!verified[block].load(std::memory_order_relaxed)) file->verify(*this, block);
    }
    return data + (begin - first);
  }
  [[noreturn]] void refuse_range() const;

  std::uint64_t first = 0;  ///< The place of its first byte in the whole column.
  std::uint64_t size = 0;
  const std::byte* data = nullptr;
  std::uint64_t base = 0;  ///< In a column of offsets, what the earlier parts add to each value.
  std::atomic<bool>* verified = nullptr;
  const StoredFile* file = nullptr;
};

/// Some chunks of one file, with all that they point to.
struct ChunkSet {
  /// Fills in each chunk's `file` and `verified`.
  ChunkSet(std::shared_ptr<const StoredFile> stored, std::vector<Chunk> placed);

  std::shared_ptr<const StoredFile> file;
  std::vector<Chunk> chunks;
  std::unique_ptr<std::atomic<bool>[]> verified;
};

/// The one among a column's chunks in which that byte lies.
inline const Chunk& chunk_with(std::span<const Chunk> chunks, std::uint64_t byte) {
  while (chunks.size() > 1) {
    const std::size_t half = chunks.size() / 2;
    chunks = chunks[half].first <= byte ? chunks.subspan(half) : chunks.first(half);
  }
  return chunks[0];
}

}  // namespace rasterfeed
