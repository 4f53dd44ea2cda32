#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/store/stored_file.h"

/// Everything that rasterfeed stores is flat, named, little-endian columns. They lie in a folder with a manifest, in a
/// pack, or in the parts that an index lists. docs/formats.md specifies all three.
///
/// A column's rows count through the whole store in any case. But only the rows of one scene, or of one map, are sure
/// to lie together in memory.
namespace rasterfeed {

inline constexpr int store_version = 1;
inline constexpr const char* manifest_name = "manifest.json";
inline constexpr const char* damage_mark_name = "damaged";

enum class Paging {
  read_ahead,  ///< Starts reading from disk, and does not wait.
  let_go,      ///< The pages stay in the page cache, but no longer count as this process's memory.
};

class Pack;
class PartList;

class ColumnBytes {
 public:
  std::size_t size() const { return size_; }

  /// The chunk that holds this byte, which must lie in the column.
  const Chunk& chunk_at(std::uint64_t byte) const { return only_chunk_ != nullptr ? *only_chunk_ : find_chunk(byte); }

  const std::byte* checked(std::uint64_t begin, std::uint64_t end) const {
    alignas(8) static constexpr std::byte nothing{};
    if (begin > end || end > size_) damaged("an offset points outside it");
    return begin == end ? &nothing : chunk_at(begin).checked(begin, end);
  }
  /// Like checked(), but it stops where the bytes no longer lie together.
  std::span<const std::byte> some_bytes(std::uint64_t begin, std::uint64_t end) const;
  /// Any bytes at all, with offsets that count through the whole store. The result may point into `scratch`.
  std::span<const std::byte> joined(std::uint64_t begin, std::uint64_t end, std::vector<std::byte>& scratch) const;

  void advise(Paging paging, std::uint64_t begin, std::uint64_t end) const;

  /// Marks the store, so that it is rebuilt, and throws.
  [[noreturn]] void damaged(std::string_view why) const { own_->file->damaged(why); }

 private:
  friend class ColumnFolder;
  ColumnBytes(std::uint64_t size, ChunkSet own, std::shared_ptr<const PartList> parts = nullptr,
              std::size_t number = 0);
  const Chunk& find_chunk(std::uint64_t byte) const;

  std::uint64_t size_;
  const Chunk* only_chunk_ = nullptr;
  std::shared_ptr<const PartList> parts_;  ///< Null unless the rows lie in parts.
  std::size_t number_;                     ///< Among the parts' columns.
  std::shared_ptr<const ChunkSet> own_;
};

struct Rows {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t size() const { return end - begin; }
};

/// Consecutive offsets as they are stored. They count within their part, so only their differences are of direct use.
struct Starts : std::span<const std::uint64_t> {
  /// The rows that they refer to, counted through the whole store.
  Rows rows() const { return {base + front(), base + back()}; }

  std::uint64_t base = 0;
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
  std::span<const Row> rows_for(const Starts& starts) const { return rows(starts.rows()); }
  /// For a range that may span scenes. It returns those of its first rows that lie together.
  std::span<const Row> some_rows(std::uint64_t begin, std::uint64_t end) const {
    const auto bytes = bytes_.some_bytes(begin * sizeof(Row), end * sizeof(Row));
    return {reinterpret_cast<const Row*>(bytes.data()), bytes.size() / sizeof(Row)};
  }
  /// Whether `test` holds for any of the first `most` rows.
  template <typename Test>
  bool any_of_first(std::uint64_t most, const Test& test) const {
    for (std::uint64_t row = 0, end = std::min(most, size()); row < end;) {
      const auto some = some_rows(row, std::min<std::uint64_t>(end, row + checksum_block_bytes / sizeof(Row)));
      if (std::ranges::any_of(some, test)) return true;
      row += some.size();
    }
    return false;
  }
  void advise(Paging paging, std::uint64_t begin, std::uint64_t end) const {
    bytes_.advise(paging, begin * sizeof(Row), end * sizeof(Row));
  }
  /// Only for a column that is never cut, such as a selection's or that of a store's only map.
  std::span<const Row> all() const { return rows(0, size()); }
  const Row& operator[](std::uint64_t row) const { return rows(row, row + 1)[0]; }
  [[noreturn]] void damaged(std::string_view why) const { bytes_.damaged(why); }

 private:
  ColumnBytes bytes_;
};

/// A column of n + 1 offsets that gives each of n rows its run of rows in another column.
class Offsets {
 public:
  explicit Offsets(ColumnBytes bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t size() const { return count() - 1; }
  std::uint64_t total() const { return start_of(size()); }
  Rows operator[](std::uint64_t row) const { return stored({row, row + 1}).rows(); }

  /// Also checks that the row's run contains `target`.
  Rows rows_around(std::uint64_t row, std::uint64_t target) const {
    const Rows run = (*this)[row];
    if (target < run.begin || target >= run.end) bytes_.damaged("its offsets disagree with another column's");
    return run;
  }
  /// The offsets of these rows, and the end of the last. They are checked to ascend.
  Starts starts(Rows rows) const;

  /// The row among `candidates` whose run holds `target`.
  std::uint64_t owner_of(std::uint64_t target, Rows candidates) const;
  std::uint64_t owner_of(std::uint64_t target) const { return owner_of(target, {0, size()}); }

 private:
  static constexpr std::size_t width = sizeof(std::uint64_t);

  std::uint64_t count() const { return bytes_.size() / width; }
  std::uint64_t start_of(std::uint64_t row) const { return stored({row, row}).rows().begin; }
  Starts stored(Rows rows) const {
    if (rows.begin > rows.end || rows.end >= count()) bytes_.damaged("an offset points outside it");
    const Chunk& chunk = bytes_.chunk_at(rows.begin * width);
    const std::byte* data = chunk.checked(rows.begin * width, (rows.end + 1) * width);
    return {{reinterpret_cast<const std::uint64_t*>(data), rows.size() + 1}, chunk.base};
  }

  ColumnBytes bytes_;
};

struct ColumnShape {
  std::uint64_t rows = 0;
  std::uint64_t row_bytes = 0;
  // A folder does not state these two.
  bool is_offsets = false;
  std::uint64_t last_offset = 0;
};

/// The columns of one kind. The path names their folder, their pack or their index.
class ColumnFolder {
 public:
  /// Throws unless the store is a whole one of this kind and a known version. It does not look at an index's parts.
  /// With `rebuild`, damage that is found here or later is repaired instead.
  ColumnFolder(fs::path path, std::string_view kind, Rebuild rebuild = {});

  /// Throws unless each part is in its place.
  void require_parts() const;

  /// The path of the user's data, for messages.
  const std::string& source() const { return source_; }
  /// A store may have been made from any copy of the data. This makes messages name the user's own copy.
  void set_source(std::string path) {
    if (!path.empty()) source_ = std::move(path);
  }
  /// A hash of all its columns' bytes, or 0 if the manifest states none.
  std::uint64_t digest() const { return digest_; }

  const std::map<std::string, ColumnShape>& columns() const { return columns_; }
  bool has(const std::string& name) const { return columns_.contains(name); }
  ColumnBytes open(const std::string& name, std::size_t row_bytes) const;
  template <typename Row>
  ColumnBytes open(const std::string& name) const {
    return open(name, sizeof(Row));
  }
  /// For a column that only some sources have, or that earlier releases did not store.
  template <typename Row, typename Opened = Column<Row>>
  std::optional<Opened> open_if_present(const std::string& name) const {
    return has(name) ? std::optional<Opened>(std::in_place, open<Row>(name)) : std::nullopt;
  }

 private:
  void read_manifest();
  void read_pack();
  ColumnBytes open_file(const std::string& name, std::uint64_t bytes) const;
  ColumnBytes open_packed(const std::string& name, std::uint64_t bytes) const;

  fs::path path_;
  std::string kind_;
  Rebuild rebuild_;
  std::string source_;
  std::uint64_t digest_ = 0;
  std::map<std::string, ColumnShape> columns_;
  std::shared_ptr<const Pack> pack_;
  std::shared_ptr<const PartList> parts_;
};

/// When any file of the store was last built. It changes when another process repairs the store.
fs::file_time_type last_built(const fs::path& store);

}  // namespace rasterfeed
