#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "common/store/stored_file.h"

/// A *pack* is one file with the columns of several kinds, so that one mapping serves them all. A column may lie in
/// several chunks, which are cut between scenes, so a writer needs little memory. docs/formats.md has the layout.
/// Prepared datasets are made of packs, so these structs may never change.
namespace rasterfeed {

inline constexpr std::uint64_t pack_version = 1;
inline constexpr std::array<char, 8> pack_magic = {'r', 'a', 's', 't', 'f', 'e', 'e', 'd'};

/// A name that is padded with zeros.
template <std::size_t bytes>
struct FixedName {
  std::string_view view() const { return {letters.begin(), std::ranges::find(letters, '\0')}; }
  std::array<char, bytes> letters = {};
};

/// Describes one chunk. A pack's entries are sorted by name, and a column's are in the order of its rows.
struct PackEntry {
  FixedName<48> name;  ///< KIND/COLUMN
  std::uint32_t row_bytes = 0;
  std::uint32_t is_offsets = 0;  ///< A further chunk of offsets starts with the last value of the one before.
  std::uint64_t rows = 0;
  std::uint64_t start = 0;        ///< Its first byte in the file.
  std::uint64_t last_offset = 0;  ///< 0 unless it holds offsets.
  std::uint64_t hash = 0;         ///< Of its checksums.
};

/// Follows the entries, and ends the file.
struct PackEnd {
  std::uint64_t entries = 0;
  std::uint64_t version = pack_version;
  std::array<char, 8> magic = pack_magic;
  std::uint64_t digest = 0;  ///< Of the entries and the members above, and so of the whole pack.
};

static_assert(sizeof(PackEntry) == 88 && sizeof(PackEnd) == 32);

/// What a list of packs says of each.
struct ListedPack {
  std::uint64_t bytes = 0;
  std::uint64_t digest = 0;
  bool operator==(const ListedPack&) const = default;
};

/// The file that a reader creates when it finds a cached pack damaged.
fs::path mark_of_pack(const fs::path& pack);

/// Whether the file has that size and digest, and no mark. It reads only the file's last bytes.
bool is_whole(const fs::path& pack, ListedPack listed);
/// Reports damage unless each of the packs is whole.
void require_whole(const std::vector<std::pair<fs::path, ListedPack>>& packs);

class Pack {
 public:
  /// Throws unless its entries are intact and no reader has marked it. `rebuild` repairs only later damage.
  explicit Pack(const fs::path& path, const Rebuild& rebuild = {});

  const std::shared_ptr<const StoredFile>& file() const { return file_; }
  ListedPack listed() const { return {file_->bytes().size(), digest_}; }
  std::span<const PackEntry> entries() const { return entries_; }
  /// There are none if the pack lacks this column.
  std::span<const PackEntry> entries_of(std::string_view name) const;

  /// Adds a column's chunks, as if `first` bytes of that column came before them.
  void add_chunks(std::span<const PackEntry> column, std::uint64_t first, std::uint64_t base,
                  std::vector<Chunk>& chunks) const;

 private:
  std::shared_ptr<const StoredFile> file_;
  std::vector<PackEntry> entries_;
  std::uint64_t digest_ = 0;
};

}  // namespace rasterfeed
