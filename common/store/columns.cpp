#include "common/store/columns.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/store/damage.h"

namespace rasterfeed {
namespace {

std::uint64_t blocks_of(std::uint64_t bytes) { return (bytes + checksum_block_bytes - 1) / checksum_block_bytes; }

/// A user's own logs are not a cache: they are never rebuilt, and nothing is written into them.
bool is_in_own_logs(const fs::path& file) { return path_exists(file.parent_path().parent_path() / logs_marker_name); }

/// Does not mark the folder as damaged. Damage that shows when a store is opened will show to the builder too, and a
/// mark could land in an intact store that another process has just put in this one's place.
[[noreturn]] void report_damage(const fs::path& file, std::string_view why, bool will_be_seen = true) {
  if (is_in_own_logs(file)) {
    fail_system("{}: the logs are damaged ({}); restore their folder, or write them again", file.string(), why);
  }
  throw StoreDamaged(
      one_line(fmt::format("{}: the store is damaged ({}); {}", file.string(), why,
                           will_be_seen ? "start again, and it is rebuilt" : "delete its folder, and it is rebuilt")));
}

/// Runs `read`, which opens a file of a store. A cached file that is gone or unreadable is damage like any other.
template <typename Read>
auto read_stored(const fs::path& file, const Read& read) try {
  return read();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::input || is_in_own_logs(file)) throw;
  report_damage(file, "this file is gone, or cannot be read");
}

MappedFile map_stored(const fs::path& file) {
  return read_stored(file, [&file] { return MappedFile(file); });
}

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

bool passes_checksum(const std::byte* data, std::uint64_t size, std::uint64_t block) {
  const std::uint64_t begin = block * checksum_block_bytes;
  std::uint64_t expected = 0;
  std::memcpy(&expected, data + size + block * sizeof expected, sizeof expected);
  return hash_bytes(data + begin, std::min<std::uint64_t>(checksum_block_bytes, size - begin)) == expected;
}

/// Whether the file at `path` is no longer the damaged one that this process mapped.
bool was_replaced(const fs::path& path, std::uint64_t size, std::uint64_t block) try {
  const MappedFile now(path);
  return now.bytes().size() == size + blocks_of(size) * sizeof(std::uint64_t) &&
         passes_checksum(now.bytes().data(), size, block);
} catch (const Error& error) {
  return error.kind() == ErrorKind::input;
}

}  // namespace

std::uint64_t hash_bytes(const void* data, std::size_t size) { return XXH3_64bits(data, size); }

ColumnBytes::ColumnBytes(const fs::path& folder, const std::string& name, std::uint64_t bytes, Rebuild rebuild)
    : path_(folder / name), rebuild_(std::move(rebuild)), file_(map_stored(path_)), size_(bytes) {
  const std::size_t file_size = file_.bytes().size();
  if (bytes > file_size || file_size != bytes + blocks_of(bytes) * sizeof(std::uint64_t)) {
    report_damage(path_, "its size is wrong");
  }
  verified_ = std::make_unique<std::atomic<bool>[]>(blocks_of(bytes));
}

void ColumnBytes::damaged(std::string_view why) const {
  if (is_in_own_logs(path_)) report_damage(path_, why);
  const Descriptor mark(::open((path_.parent_path() / damage_mark_name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  report_damage(path_, why, static_cast<bool>(mark));
}

void ColumnBytes::advise(Paging paging, std::uint64_t begin, std::uint64_t end) const {
  // A reader verifies whole blocks, so madvise gets whole blocks. Each gets its own call, because the kernel reads only
  // the start of a long range.
  auto* data = const_cast<std::byte*>(file_.bytes().data());
  for (std::uint64_t at = begin - begin % checksum_block_bytes; at < std::min(end, size_); at += checksum_block_bytes) {
    ::madvise(data + at, std::min<std::uint64_t>(checksum_block_bytes, size_ - at),
              paging == Paging::read_ahead ? MADV_WILLNEED : MADV_DONTNEED);
  }
}

void ColumnBytes::verify(std::uint64_t block) const {
  const auto passes = [&] { return passes_checksum(file_.bytes().data(), size_, block); };
  const auto map_again = [this] { return read_stored(path_, [this] { return file_.replace_with(path_); }); };
  bool has_failed = false;
  with_repair(rebuild_, [&] {
    if (has_failed && !map_again()) report_damage(path_, "its size is wrong");
    if (passes()) return;
    has_failed = true;
    const std::string why = fmt::format("block {} fails its checksum", block);
    if (was_replaced(path_, size_, block)) report_damage(path_, why);
    damaged(why);
  });
  verified_[block].store(true, std::memory_order_relaxed);
}

std::span<const std::uint64_t> Offsets::starts(Rows rows) const {
  if (rows.begin > rows.end || rows.end >= starts_.size()) starts_.damaged("an offset points outside it");
  const auto offsets = starts_.rows(rows.begin, rows.end + 1);
  if (!std::ranges::is_sorted(offsets)) starts_.damaged("its offsets do not ascend");
  return offsets;
}

std::uint64_t Offsets::owner_of(std::uint64_t target, Rows candidates) const {
  while (candidates.size() > 1) {
    const std::uint64_t middle = candidates.begin + candidates.size() / 2;
    candidates = starts_[middle] <= target ? Rows{middle, candidates.end} : Rows{candidates.begin, middle};
  }
  return candidates.begin;
}

ColumnFolder::ColumnFolder(fs::path folder, std::string_view kind, Rebuild rebuild)
    : folder_(std::move(folder)), rebuild_(std::move(rebuild)) {
  with_repair(rebuild_, [&] { read_manifest(kind); });
}

void ColumnFolder::read_manifest(std::string_view kind) {
  const fs::path file = folder_ / manifest_name;
  if (path_exists(folder_ / damage_mark_name)) report_damage(file, "a reader marked it");
  try {
    const auto manifest = nlohmann::json::parse(read_stored(file, [&file] { return read_file(file, 1 << 20); }));
    if (manifest.at("format") != "rasterfeed " + std::string(kind)) report_damage(file, "it is of another kind");
    if (const int version = manifest.at("version"); version != store_version) {
      fail_input("{}: the store has format version {}, and this rasterfeed reads {}; upgrade rasterfeed", file.string(),
                 version, store_version);
    }
    source_ = manifest.at("source");
    digest_ = manifest.value("digest", std::uint64_t{0});
    for (const auto& [name, column] : manifest.at("columns").items()) {
      columns_[name] = {column.at("rows"), column.at("row_bytes")};
    }
  } catch (const nlohmann::json::exception&) {
    report_damage(file, "the manifest cannot be read");
  }
}

ColumnBytes ColumnFolder::open(const std::string& name, std::size_t row_bytes) const {
  const auto found = columns_.find(name);
  if (found == columns_.end() || found->second.row_bytes != row_bytes || found->second.rows > (1ULL << 48)) {
    report_damage(folder_ / name, "the manifest misstates this column");
  }
  return with_repair(rebuild_, [&] { return ColumnBytes(folder_, name, found->second.rows * row_bytes, rebuild_); });
}

}  // namespace rasterfeed
