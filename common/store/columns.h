#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/os/files.h"

/// The container of everything that rasterfeed stores: a folder of flat, named, little-endian columns and a manifest.
/// docs/formats.md specifies it.
namespace rasterfeed {

inline constexpr int store_version = 1;
inline constexpr std::size_t checksum_block_bytes = 1 << 16;
inline constexpr const char* manifest_name = "manifest.json";
inline constexpr const char* damage_mark_name = "damaged";
inline constexpr const char* logs_marker_name = "rasterfeed-logs.json";

std::uint64_t hash_bytes(const void* data, std::size_t size);

enum class Paging {
  read_ahead,  ///< Starts reading from disk, and does not wait.
  let_go,      ///< The pages stay in the page cache, but no longer count as this process's memory.
};

/// Builds a damaged folder again, in its place. The same source gives the same bytes, so readers can go on.
using Rebuild = std::function<void()>;

/// A column's file, mapped. Each block is compared with its checksum when this process first reads it.
class ColumnBytes {
 public:
  ColumnBytes(const fs::path& folder, const std::string& name, std::uint64_t bytes, Rebuild rebuild);

  std::size_t size() const { return size_; }

  const std::byte* checked(std::uint64_t begin, std::uint64_t end) const {
    if (begin > end || end > size_) damaged("an offset points outside it");
    for (std::uint64_t block = begin / checksum_block_bytes; block * checksum_block_bytes < end; ++block) {
      if (!verified_[block].load(std::memory_order_relaxed)) verify(block);
    }
    return file_.bytes().data() + begin;
  }

  void advise(Paging paging, std::uint64_t begin, std::uint64_t end) const;

  /// Marks the folder, so that it is rebuilt, and throws.
  [[noreturn]] void damaged(std::string_view why) const;

 private:
  void verify(std::uint64_t block) const;

  fs::path path_;
  Rebuild rebuild_;
  MappedFile file_;
  std::size_t size_;
  std::unique_ptr<std::atomic<bool>[]> verified_;
};

struct Rows {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t size() const { return end - begin; }
};

template <typename Row>
class Column {
 public:
  explicit Column(ColumnBytes bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t size() const { return bytes_.size() / sizeof(Row); }
  std::span<const Row> rows(std::uint64_t begin, std::uint64_t end) const {
    if (begin > end || end > size()) bytes_.damaged("an offset points outside it");
    return {reinterpret_cast<const Row*>(bytes_.checked(begin * sizeof(Row), end * sizeof(Row))), end - begin};
  }
  std::span<const Row> rows(Rows run) const { return rows(run.begin, run.end); }
  /// The rows that these offsets refer to.
  std::span<const Row> rows_for(std::span<const std::uint64_t> starts) const {
    return rows(starts.front(), starts.back());
  }
  void advise(Paging paging, std::uint64_t begin, std::uint64_t end) const {
    bytes_.advise(paging, begin * sizeof(Row), end * sizeof(Row));
  }
  std::span<const Row> all() const { return rows(0, size()); }
  const Row& operator[](std::uint64_t row) const { return rows(row, row + 1)[0]; }
  [[noreturn]] void damaged(std::string_view why) const { bytes_.damaged(why); }

 private:
  ColumnBytes bytes_;
};

/// A column of n + 1 offsets that gives each of n rows its run of rows in another column.
class Offsets {
 public:
  explicit Offsets(ColumnBytes bytes) : starts_(std::move(bytes)) {}

  std::uint64_t size() const { return starts_.size() - 1; }
  std::uint64_t total() const { return starts_[size()]; }
  Rows operator[](std::uint64_t row) const {
    const auto ends = starts_.rows(row, row + 2);
    return {ends[0], ends[1]};
  }

  /// Also checks that the row's run contains `target`.
  Rows rows_around(std::uint64_t row, std::uint64_t target) const {
    const Rows run = (*this)[row];
    if (target < run.begin || target >= run.end) starts_.damaged("its offsets disagree with another column's");
    return run;
  }
  /// The offsets of these rows, and the end of the last. They are checked to ascend.
  std::span<const std::uint64_t> starts(Rows rows) const;

  /// The row among `candidates` whose run holds `target`.
  std::uint64_t owner_of(std::uint64_t target, Rows candidates) const;
  std::uint64_t owner_of(std::uint64_t target) const { return owner_of(target, {0, size()}); }

 private:
  Column<std::uint64_t> starts_;
};

class ColumnFolder {
 public:
  /// Throws unless the folder is a whole one of this kind and a known version. With `rebuild`, damage that is found
  /// here or later is repaired instead.
  ColumnFolder(fs::path folder, std::string_view kind, Rebuild rebuild = {});

  /// The path of the user's data, for messages.
  const std::string& source() const { return source_; }
  /// The manifest names the copy of the data that was imported. This makes messages name the user's own copy instead.
  void set_source(std::string path) {
    if (!path.empty()) source_ = std::move(path);
  }
  /// A hash of all its columns' bytes, or 0 if the manifest states none.
  std::uint64_t digest() const { return digest_; }

  bool has(const std::string& name) const { return columns_.contains(name); }
  ColumnBytes open(const std::string& name, std::size_t row_bytes) const;
  template <typename Row>
  ColumnBytes open(const std::string& name) const {
    return open(name, sizeof(Row));
  }
  /// For a column that only some sources have.
  template <typename Row, typename Opened = Column<Row>>
  std::optional<Opened> open_if_present(const std::string& name) const {
    return has(name) ? std::optional<Opened>(std::in_place, open<Row>(name)) : std::nullopt;
  }

 private:
  void read_manifest(std::string_view kind);

  struct Entry {
    std::uint64_t rows;
    std::uint64_t row_bytes;
  };
  fs::path folder_;
  Rebuild rebuild_;
  std::string source_;
  std::uint64_t digest_ = 0;
  std::map<std::string, Entry> columns_;
};

}  // namespace rasterfeed
