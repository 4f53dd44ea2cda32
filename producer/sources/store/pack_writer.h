#pragma once

#include "common/store/pack.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

template <std::size_t bytes>
FixedName<bytes> fixed_name(std::string_view text) {
  if (text.size() > bytes) throw Error(ErrorKind::internal, "a stored name is too long: " + std::string(text));
  FixedName<bytes> name;
  text.copy(name.letters.data(), bytes);
  return name;
}

/// Writes a pack from front to back. The same calls give the same bytes.
class PackWriter {
 public:
  explicit PackWriter(const fs::path& file) : file_(file) {}
  PackWriter(const PackWriter&) = delete;

  ColumnWriter& columns_of(std::string_view kind);
  /// Says that all columns end with a whole scene now, so they may be cut here. Without it, all rows stay in memory.
  void end_scene();
  /// Adds a whole column of another store as one chunk, without holding it in memory.
  void copy(const std::string& name, std::size_t row_bytes, bool is_offsets, const ColumnBytes& column);

  /// If `is_durable`, it waits until the pack is on the disk. The cache need not wait, since damage is repaired there.
  ListedPack finish(bool is_durable);

 private:
  struct HeldColumn {
    std::size_t row_bytes = 0;
    bool is_offsets = false;
    bool has_chunk = false;
    std::string rows = {};
  };
  struct Section final : ColumnWriter {
    void write(const std::string& name, std::size_t row_bytes, bool is_offsets,
               std::span<const std::byte> rows) override;

    std::map<std::string, HeldColumn> columns;
    std::size_t held_bytes = 0;
  };

  void write_held(std::size_t least_bytes);
  /// The rows of a chunk arrive in whole blocks, apart from the last.
  void put_rows(std::span<const std::byte> rows);
  void end_chunk(const std::string& name, std::size_t row_bytes, bool is_offsets);
  void put(std::span<const std::byte> bytes);
  void flush();

  OutputFile file_;
  std::string unwritten_;  ///< Small pieces are gathered, to save system calls.
  std::uint64_t size_ = 0;
  std::map<std::string, Section, std::less<>> sections_;
  std::vector<PackEntry> entries_;
  // These describe the chunk that is being written.
  std::uint64_t chunk_start_ = 0;
  std::uint64_t last_word_ = 0;
  std::vector<std::uint64_t> checksums_;
};

/// Adds all columns of a store that lies in a folder.
void pack_folder(const fs::path& folder, std::string_view kind, PackWriter& writer);

/// Reads every byte of the pack, and reports any damage.
void verify_pack(const Pack& pack);

/// Copies a pack to the disk, after it has verified it.
void copy_pack(const fs::path& from, const fs::path& to);

}  // namespace rasterfeed
