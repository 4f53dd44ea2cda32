#include "common/store/part_list.h"

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

/// One of the index's own columns, checked. It is valid for as long as the index's file is open.
template <typename Row>
std::span<const Row> read_listing(const Pack& index, std::string_view name) {
  const auto entries = index.entries_of(std::string("parts/").append(name));
  if (entries.size() != 1 || entries[0].row_bytes != sizeof(Row)) {
    report_damage(index.file()->path(), "it misstates its parts");
  }
  std::vector<Chunk> chunks;
  index.add_chunks(entries, 0, 0, chunks);
  const ChunkSet set(index.file(), std::move(chunks));
  return {reinterpret_cast<const Row*>(set.chunks[0].checked(0, set.chunks[0].size)), entries[0].rows};
}

fs::path folder_of_parts(const Pack& index) {
  const auto relative = read_listing<char>(index, "folder");
  const fs::path own = index.file()->path().parent_path();
  // In the cache, the parts lie in a folder beside that of the index.
  return relative.empty() ? own : own.parent_path() / std::string(relative.begin(), relative.end());
}

}  // namespace

std::vector<std::pair<fs::path, ListedPack>> parts_of(const Pack& index) {
  std::vector<std::pair<fs::path, ListedPack>> parts;
  if (!PartList::is_index(index)) return parts;
  const fs::path folder = folder_of_parts(index);
  const std::span<const PartFile> files = read_listing<PartFile>(index, "file");
  for (const PartFile& file : files) parts.emplace_back(folder / file.name.view(), file.listed);
  return parts;
}

struct PartList::OpenPart {
  ChunkSet set;
  std::vector<std::uint32_t> column_starts;  ///< Where each column's chunks begin in the set, and the end of the last.
};

PartList::PartList(const Pack& index, std::string_view kind, Rebuild rebuild)
    : index_(index.file()),
      kind_(kind),
      rebuild_(std::move(rebuild)),
      folder_(folder_of_parts(index)),
      files_(read_listing<PartFile>(index, "file")),
      columns_(read_listing<PartColumn>(index, kind_ + "_column")),
      places_(read_listing<PartPlace>(index, kind_ + "_place")),
      open_(files_.size()) {
  if (files_.empty() || places_.size() != (files_.size() + 1) * columns_.size()) {
    report_damage(index_->path(), "it misstates its parts");
  }
}

PartList::~PartList() {
  for (const auto& part : open_) delete part.load();
}

const Chunk& PartList::chunk_at(std::size_t column, std::uint64_t byte) const {
  // All columns of a sample lie in one part, so only the first of them needs a search.
  static thread_local std::size_t last_part = 0;
  const auto starts_by_then = [&, row_bytes = columns_[column].row_bytes](std::size_t part) {
    return place(part, column).first_row * row_bytes <= byte;
  };
  std::size_t part = last_part;
  if (part >= files_.size() || !starts_by_then(part) || starts_by_then(part + 1)) {
    part = 0;
    for (std::size_t end = files_.size(); end - part > 1;) {
      const std::size_t middle = part + (end - part) / 2;
      (starts_by_then(middle) ? part : end) = middle;
    }
    last_part = part;
  }
  const OpenPart* known = open_[part].load(std::memory_order_acquire);
  const OpenPart& open = known != nullptr ? *known : open_part(part);
  const Chunk* chunks = open.set.chunks.data();
  return chunk_with({chunks + open.column_starts[column], chunks + open.column_starts[column + 1]}, byte);
}

const PartList::OpenPart& PartList::open_part(std::size_t part) const {
  std::unique_ptr<OpenPart> own = with_repair(rebuild_, [&] { return read_part(part); });
  const OpenPart* first = nullptr;
  return open_[part].compare_exchange_strong(first, own.get()) ? *own.release() : *first;
}

std::unique_ptr<PartList::OpenPart> PartList::read_part(std::size_t part) const {
  const fs::path path = folder_ / files_[part].name.view();
  const Pack pack = [&] {
    try {
      return Pack(path, rebuild_);
    } catch (const StoreDamaged&) {
      // The builder looks no further than this.
      if (is_whole(path, files_[part].listed)) mark_damage(path, mark_of_pack(path), "its list of columns is corrupt");
      throw;
    }
  }();
  if (pack.listed() != files_[part].listed) report_damage(path, "it is not the file that its index lists");
  std::vector<Chunk> chunks;
  std::vector<std::uint32_t> starts = {0};
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const auto entries = pack.entries_of(fmt::format("{}/{}", kind_, columns_[column].name.view()));
    const auto fits = [&](const PackEntry& entry) { return entry.row_bytes == columns_[column].row_bytes; };
    if (entries.empty() || !std::ranges::all_of(entries, fits)) report_damage(path, "it lacks a column");
    const PartPlace at = place(part, column);
    pack.add_chunks(entries, at.first_row * columns_[column].row_bytes, at.base, chunks);
    starts.push_back(chunks.size());
  }
  return std::make_unique<OpenPart>(OpenPart{{pack.file(), std::move(chunks)}, std::move(starts)});
}

}  // namespace rasterfeed
