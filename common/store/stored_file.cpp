#include "common/store/stored_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

bool lies_beneath(const char* marker, const fs::path& file) {
  return path_exists(file.parent_path().parent_path() / marker);
}

/// A user's own data is not a cache: it is never rebuilt, and nothing is written into it.
void report_if_users_data(const fs::path& file, std::string_view why) {
  if (lies_beneath(logs_marker_name, file)) {
    throw Damaged(one_line(
        fmt::format("{}: the logs are damaged ({}); restore their folder, or write them again", file.string(), why)));
  }
  if (lies_beneath(dataset_manifest_name, file)) {
    throw Damaged(
        one_line(fmt::format("{}: the prepared dataset is damaged or half-copied ({}); copy this file again, or delete "
                             "it and repeat `rasterfeed prepare --out`",
                             file.string(), why)));
  }
}

[[noreturn]] void report_cached(const fs::path& file, std::string_view why, std::string_view fix) {
  throw StoreDamaged(
      one_line(fmt::format("{}: the store is damaged ({}); {}, and it is rebuilt", file.string(), why, fix)));
}

template <typename Open>
auto open_stored(const fs::path& file, const Open& open) try {
  return open();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::input || lies_beneath(logs_marker_name, file)) throw;
  report_damage(file, "this file is gone, or cannot be read");
}

std::shared_ptr<const MappedFile> share_mapping(const fs::path& path) {
  struct Mappings {
    std::mutex mutex;
    std::map<std::array<std::int64_t, 5>, std::weak_ptr<const MappedFile>> by_file;
    std::size_t size_after_sweep = 0;
  };
  // It is never destroyed, because other threads may still read while the process exits.
  static auto* const mappings = new Mappings;
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::make_shared<const MappedFile>(path);
  const std::array<std::int64_t, 5> key = {std::int64_t(status.st_dev), std::int64_t(status.st_ino), status.st_size,
                                           status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  // Nobody waits for the lock, since a fork may have left it held for ever. That only costs a second mapping.
  std::unique_lock lock(mappings->mutex, std::try_to_lock);
  if (lock) {
    if (auto known = mappings->by_file[key].lock()) return known;
    lock.unlock();
  }
  auto mapped = std::make_shared<const MappedFile>(path);
  if (!lock.try_lock()) return mapped;
  mappings->by_file[key] = mapped;
  if (mappings->by_file.size() > 2 * mappings->size_after_sweep) {
    std::erase_if(mappings->by_file, [](const auto& entry) { return entry.second.expired(); });
    mappings->size_after_sweep = mappings->by_file.size();
  }
  return mapped;
}

bool passes_checksum(const std::byte* data, std::uint64_t size, std::uint64_t block) {
  const std::uint64_t begin = block * checksum_block_bytes;
  std::uint64_t expected = 0;
  std::memcpy(&expected, data + size + block * sizeof expected, sizeof expected);
  return hash_bytes(data + begin, std::min<std::uint64_t>(checksum_block_bytes, size - begin)) == expected;
}

/// Whether the file at its path is no longer the damaged one that this process mapped.
bool was_replaced(const StoredFile& file, const Chunk& chunk, std::uint64_t block) try {
  const MappedFile now(file.path());
  return now.bytes().size() == file.bytes().size() &&
         passes_checksum(now.bytes().data() + (chunk.data - file.bytes().data()), chunk.size, block);
} catch (const Error& error) {
  return error.kind() == ErrorKind::input;
}

}  // namespace

std::uint64_t hash_bytes(const void* data, std::size_t size) { return XXH3_64bits(data, size); }

void report_damage(const fs::path& file, std::string_view why) {
  report_if_users_data(file, why);
  report_cached(file, why, "start again");
}

void mark_damage(const fs::path& file, const fs::path& mark, std::string_view why) {
  report_if_users_data(file, why);
  const Descriptor made(::open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  report_cached(file, why, made ? "start again" : "delete this file");
}

std::string read_stored(const fs::path& file, std::size_t max_bytes) {
  return open_stored(file, [&] { return read_file(file, max_bytes); });
}

StoredFile::StoredFile(fs::path path, fs::path mark, Rebuild rebuild, bool is_shared)
    : path_(std::move(path)), mark_(std::move(mark)), rebuild_(std::move(rebuild)) {
  mapped_ = open_stored(path_, [&] { return is_shared ? share_mapping(path_) : std::make_shared<MappedFile>(path_); });
}

void StoredFile::verify(const Chunk& chunk, std::uint64_t block) const {
  const auto map_again = [this] { return open_stored(path_, [this] { return mapped_->replace_with(path_); }); };
  bool has_failed = false;
  with_repair(rebuild_, [&] {
    if (has_failed && !map_again()) report_damage(path_, "its size is wrong");
    if (passes_checksum(chunk.data, chunk.size, block)) return;
    has_failed = true;
    const std::string why = fmt::format("the block at byte {} fails its checksum",
                                        (chunk.data - bytes().data()) + block * checksum_block_bytes);
    if (was_replaced(*this, chunk, block)) report_damage(path_, why);
    damaged(why);
  });
  chunk.verified[block].store(true, std::memory_order_relaxed);
}

void Chunk::refuse_range() const {
  // We write the cache ourselves, so there this can only be a reader's mistake.
  report_if_users_data(file->path(), "the rows of one scene do not lie together");
  fail(ErrorKind::internal, "{}: rows of several scenes were read at once, and they do not lie together",
       file->path().string());
}

ChunkSet::ChunkSet(std::shared_ptr<const StoredFile> stored, std::vector<Chunk> placed)
    : file(std::move(stored)), chunks(std::move(placed)) {
  const auto blocks_of = [](const Chunk& chunk) { return chunk.size / checksum_block_bytes + 1; };
  std::size_t blocks = 0;
  for (const Chunk& chunk : chunks) blocks += blocks_of(chunk);
  verified = std::make_unique<std::atomic<bool>[]>(blocks);
  std::atomic<bool>* next = verified.get();
  for (Chunk& chunk : chunks) {
    chunk.file = file.get();
    chunk.verified = next;
    next += blocks_of(chunk);
  }
}

}  // namespace rasterfeed
