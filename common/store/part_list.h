#pragma once

#include "common/store/pack.h"

/// An *index* is a pack that joins other packs, its *parts*, into one store. It says where each part's rows begin in
/// each column, so a store of any number of parts opens at once, and a part is mapped only when it is first read.
/// Prepared datasets hold indexes, so these structs may never change.
namespace rasterfeed {

/// A row of the column parts/file.
struct PartFile {
  FixedName<112> name;
  ListedPack listed;
};

/// A row of parts/KIND_column, which lists the columns whose rows lie in the parts.
struct PartColumn {
  FixedName<48> name;  ///< Without the kind.
  std::uint32_t row_bytes = 0;
  std::uint32_t is_offsets = 0;
};

/// A row of parts/KIND_place. Each part has one for each column, and a last set gives the columns' ends.
struct PartPlace {
  std::uint64_t first_row = 0;  ///< For offsets, it counts the runs.
  std::uint64_t base = 0;       ///< As Chunk::base.
};

static_assert(sizeof(PartFile) == 128 && sizeof(PartColumn) == 56 && sizeof(PartPlace) == 16);

/// The paths of an index's parts, each with what it should be. There are none if the pack is no index.
std::vector<std::pair<fs::path, ListedPack>> parts_of(const Pack& index);

/// The columns of one kind in an index's parts. Any thread may read.
class PartList {
 public:
  static bool is_index(const Pack& pack) { return !pack.entries_of("parts/file").empty(); }

  PartList(const Pack& index, std::string_view kind, Rebuild rebuild);
  PartList(const PartList&) = delete;
  ~PartList();

  std::span<const PartColumn> columns() const { return columns_; }
  PartPlace end_of(std::size_t column) const { return place(files_.size(), column); }
  const Chunk& chunk_at(std::size_t column, std::uint64_t byte) const;

 private:
  struct OpenPart;

  PartPlace place(std::size_t part, std::size_t column) const { return places_[part * columns_.size() + column]; }
  const OpenPart& open_part(std::size_t part) const;
  std::unique_ptr<OpenPart> read_part(std::size_t part) const;

  std::shared_ptr<const StoredFile> index_;
  std::string kind_;
  Rebuild rebuild_;
  fs::path folder_;
  std::span<const PartFile> files_;
  std::span<const PartColumn> columns_;
  std::span<const PartPlace> places_;
  mutable std::vector<std::atomic<const OpenPart*>> open_;  ///< It owns them. Opening and reading take no lock.
};

}  // namespace rasterfeed
