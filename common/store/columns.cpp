#include "common/store/columns.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/store/part_list.h"

namespace rasterfeed {
namespace {

void advise_pages(Paging paging, const std::byte* data, std::size_t bytes) {
  static const auto page_bytes = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t before = reinterpret_cast<std::uintptr_t>(data) % page_bytes;
  ::madvise(const_cast<std::byte*>(data - before), before + bytes,
            paging == Paging::read_ahead ? MADV_WILLNEED : MADV_DONTNEED);
}

/// `begin` and `end` count within the chunk.
void advise_chunk(Paging paging, const Chunk& chunk, std::uint64_t begin, std::uint64_t end) {
  // A reader verifies whole blocks, so madvise gets whole blocks. Each gets its own call, because the kernel reads only
  // the start of a long range.
  const std::uint64_t first_block = begin / checksum_block_bytes;
  std::uint64_t blocks = 0;
  for (std::uint64_t at = first_block * checksum_block_bytes; at < end; at += checksum_block_bytes, ++blocks) {
    advise_pages(paging, chunk.data + at, std::min<std::uint64_t>(checksum_block_bytes, chunk.size - at));
  }
  constexpr std::size_t checksum_bytes = sizeof(std::uint64_t);
  if (paging == Paging::let_go) return;
  advise_pages(paging, chunk.data + chunk.size + first_block * checksum_bytes, blocks * checksum_bytes);
}

}  // namespace

ColumnBytes::ColumnBytes(std::uint64_t size, ChunkSet own, std::shared_ptr<const PartList> parts, std::size_t number)
    : size_(size), parts_(std::move(parts)), number_(number), own_(std::make_shared<const ChunkSet>(std::move(own))) {
  if (own_->chunks.size() == 1) only_chunk_ = own_->chunks.data();
}

const Chunk& ColumnBytes::find_chunk(std::uint64_t byte) const {
  return parts_ ? parts_->chunk_at(number_, byte) : chunk_with(own_->chunks, byte);
}

std::span<const std::byte> ColumnBytes::some_bytes(std::uint64_t begin, std::uint64_t end) const {
  if (begin > end || end > size_) damaged("an offset points outside it");
  if (begin == end) return {};
  const Chunk& chunk = chunk_at(begin);
  end = std::min(end, chunk.first + chunk.size);
  if (end <= begin) damaged("its parts disagree with its index");
  return {chunk.checked(begin, end), end - begin};
}

std::span<const std::byte> ColumnBytes::joined(std::uint64_t begin, std::uint64_t end,
                                               std::vector<std::byte>& scratch) const {
  if (begin == end) return {checked(begin, end), 0};
  scratch.clear();
  for (std::uint64_t at = begin; at != end; at = begin + scratch.size()) {
    const std::span<const std::byte> some = some_bytes(at, end);
    const std::uint64_t base = chunk_at(at).base;
    if (base == 0 && some.size() == end - begin) return some;
    scratch.insert(scratch.end(), some.begin(), some.end());
    for (std::size_t i = at - begin; base != 0 && i + sizeof base <= scratch.size(); i += sizeof base) {
      std::uint64_t offset = 0;
      std::memcpy(&offset, &scratch[i], sizeof offset);
      offset += base;
      std::memcpy(&scratch[i], &offset, sizeof offset);
    }
  }
  return scratch;
}

void ColumnBytes::advise(Paging paging, std::uint64_t begin, std::uint64_t end) const {
  for (end = std::min(end, size_); begin < end;) {
    const Chunk& chunk = chunk_at(begin);
    const std::uint64_t stop = std::min(end, chunk.first + chunk.size);
    if (begin < chunk.first || stop <= begin) return;
    advise_chunk(paging, chunk, begin - chunk.first, stop - chunk.first);
    begin = stop;
  }
}

Starts Offsets::starts(Rows rows) const {
  const Starts offsets = stored(rows);
  if (!std::is_sorted(offsets.begin(), offsets.end())) bytes_.damaged("its offsets do not ascend");
  return offsets;
}

std::uint64_t Offsets::owner_of(std::uint64_t target, Rows candidates) const {
  while (candidates.size() > 1) {
    const std::uint64_t middle = candidates.begin + candidates.size() / 2;
    candidates = start_of(middle) <= target ? Rows{middle, candidates.end} : Rows{candidates.begin, middle};
  }
  return candidates.begin;
}

ColumnFolder::ColumnFolder(fs::path path, std::string_view kind, Rebuild rebuild)
    : path_(std::move(path)), kind_(kind), rebuild_(std::move(rebuild)), source_(path_) {
  with_repair(rebuild_, [this] {
    columns_.clear();
    const bool is_gone_from_logs = !path_exists(path_) && path_exists(path_.parent_path() / logs_marker_name);
    is_folder(path_) || is_gone_from_logs ? read_manifest() : read_pack();
  });
}

void ColumnFolder::read_manifest() {
  const fs::path file = path_ / manifest_name;
  if (path_exists(path_ / damage_mark_name)) report_damage(file, "a reader marked it");
  try {
    const auto manifest = nlohmann::json::parse(read_stored(file, 1 << 20));
    if (manifest.at("format") != "rasterfeed " + kind_) report_damage(file, "it is of another kind");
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

void ColumnFolder::read_pack() {
  pack_ = std::make_shared<const Pack>(path_, rebuild_);
  digest_ = pack_->listed().digest;
  const std::string prefix = kind_ + '/';
  for (const PackEntry& entry : pack_->entries()) {
    if (!entry.name.view().starts_with(prefix)) continue;
    const bool is_offsets = entry.is_offsets != 0;
    const ColumnShape empty{is_offsets ? 1U : 0U, entry.row_bytes, is_offsets};
    ColumnShape& shape =
        columns_.try_emplace(std::string(entry.name.view().substr(prefix.size())), empty).first->second;
    if (entry.row_bytes != shape.row_bytes) report_damage(path_, "it misstates a column");
    shape.rows += entry.rows - empty.rows;
    shape.last_offset = entry.last_offset;
  }
  if (PartList::is_index(*pack_)) parts_ = std::make_shared<const PartList>(*pack_, kind_, rebuild_);
  for (std::size_t number = 0; parts_ && number < parts_->columns().size(); ++number) {
    const PartColumn& column = parts_->columns()[number];
    const PartPlace end = parts_->end_of(number);
    const bool is_offsets = column.is_offsets != 0;
    columns_[std::string(column.name.view())] = {end.first_row + (is_offsets ? 1 : 0), column.row_bytes, is_offsets,
                                                 end.base};
  }
  if (columns_.empty()) report_damage(path_, "it is of another kind");
}

void ColumnFolder::require_parts() const {
  if (parts_) require_whole(parts_of(*pack_));
}

ColumnBytes ColumnFolder::open(const std::string& name, std::size_t row_bytes) const {
  const auto found = columns_.find(name);
  if (found == columns_.end() || found->second.row_bytes != row_bytes || found->second.rows > (1ULL << 48)) {
    if (pack_) report_damage(path_, "it misstates the column " + name);
    report_damage(path_ / name, "the manifest misstates this column");
  }
  const std::uint64_t bytes = found->second.rows * row_bytes;
  return pack_ ? open_packed(name, bytes) : with_repair(rebuild_, [&] { return open_file(name, bytes); });
}

ColumnBytes ColumnFolder::open_file(const std::string& name, std::uint64_t bytes) const {
  auto file = std::make_shared<const StoredFile>(path_ / name, path_ / damage_mark_name, rebuild_, false);
  const std::span<const std::byte> mapped = file->bytes();
  if (bytes > mapped.size() || mapped.size() != with_checksums(bytes)) report_damage(file->path(), "its size is wrong");
  return {bytes, ChunkSet(std::move(file), {Chunk{0, bytes, mapped.data()}})};
}

ColumnBytes ColumnFolder::open_packed(const std::string& name, std::uint64_t bytes) const {
  for (std::size_t number = 0; parts_ && number < parts_->columns().size(); ++number) {
    if (parts_->columns()[number].name.view() == name) return {bytes, ChunkSet(pack_->file(), {}), parts_, number};
  }
  std::vector<Chunk> chunks;
  pack_->add_chunks(pack_->entries_of(kind_ + '/' + name), 0, 0, chunks);
  return {bytes, ChunkSet(pack_->file(), std::move(chunks))};
}

fs::file_time_type last_built(const fs::path& store) {
  std::error_code ignored;
  if (!is_file(store)) return fs::last_write_time(store / manifest_name, ignored);
  fs::file_time_type latest = fs::last_write_time(store, ignored);
  try {
    for (const auto& [part, listed] : parts_of(Pack(store))) {
      latest = std::max(latest, fs::last_write_time(part, ignored));
    }
  } catch (const Error&) {
    return fs::file_time_type::min();
  }
  return latest;
}

}  // namespace rasterfeed
