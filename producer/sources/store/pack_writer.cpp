#include "producer/sources/store/pack_writer.h"

#include <algorithm>
#include <cstring>

#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

/// Once this much is held, each column that holds at least `least_chunk_bytes` is written.
constexpr std::size_t most_held_bytes = 16 << 20;
constexpr std::size_t least_chunk_bytes = 1 << 17;
constexpr std::uint64_t step_bytes = 16 * checksum_block_bytes;

template <typename Value>
std::span<const std::byte> bytes_in(const Value& values) {
  return std::as_bytes(std::span(values));
}

/// A folder's manifest does not say which columns hold offsets. Theirs are the names that end in s, and those of texts.
bool holds_offsets(const ColumnFolder& folder, const std::string& name) {
  const bool is_plural = name.ends_with('s') && folder.columns().at(name).row_bytes == sizeof(std::uint64_t);
  return is_plural || folder.has(name + "_text");
}

}  // namespace

void PackWriter::Section::write(const std::string& name, std::size_t row_bytes, bool is_offsets,
                                std::span<const std::byte> rows) {
  HeldColumn& column = columns.try_emplace(name, HeldColumn{row_bytes, is_offsets}).first->second;
  if (!rows.empty()) column.rows.append(reinterpret_cast<const char*>(rows.data()), rows.size());
  held_bytes += rows.size();
}

ColumnWriter& PackWriter::columns_of(std::string_view kind) { return sections_[std::string(kind)]; }

void PackWriter::end_scene() {
  std::size_t held = 0;
  for (const auto& [kind, section] : sections_) held += section.held_bytes;
  if (held >= most_held_bytes) write_held(least_chunk_bytes);
}

void PackWriter::write_held(std::size_t least_bytes) {
  for (auto& [kind, section] : sections_) {
    section.held_bytes = 0;
    for (auto& [name, column] : section.columns) {
      const std::size_t repeated = column.is_offsets ? sizeof(std::uint64_t) : 0;
      if (column.rows.size() < least_bytes || (column.has_chunk && column.rows.size() == repeated)) continue;
      put_rows(bytes_in(column.rows));
      end_chunk(std::string(kind).append("/").append(name), column.row_bytes, column.is_offsets);
      column.has_chunk = true;
      column.rows.erase(0, column.rows.size() - repeated);
    }
  }
}

void PackWriter::copy(const std::string& name, std::size_t row_bytes, bool is_offsets, const ColumnBytes& column) {
  for (std::uint64_t at = 0; at < column.size(); at += step_bytes) {
    note_progress();
    const std::uint64_t end = std::min<std::uint64_t>(at + step_bytes, column.size());
    put_rows({column.checked(at, end), end - at});
    column.advise(Paging::let_go, at, end);
  }
  end_chunk(name, row_bytes, is_offsets);
}

void PackWriter::put_rows(std::span<const std::byte> rows) {
  for (std::size_t at = 0; at < rows.size(); at += checksum_block_bytes) {
    checksums_.push_back(hash_bytes(&rows[at], std::min(checksum_block_bytes, rows.size() - at)));
  }
  if (rows.size() >= sizeof last_word_) std::memcpy(&last_word_, &*(rows.end() - sizeof last_word_), sizeof last_word_);
  put(rows);
}

void PackWriter::end_chunk(const std::string& name, std::size_t row_bytes, bool is_offsets) {
  const std::span<const std::byte> checksums = bytes_in(checksums_);
  entries_.push_back({.name = fixed_name<48>(name),
                      .row_bytes = static_cast<std::uint32_t>(row_bytes),
                      .is_offsets = is_offsets ? 1U : 0U,
                      .rows = (size_ - chunk_start_) / row_bytes,
                      .start = chunk_start_,
                      .last_offset = is_offsets ? last_word_ : 0,
                      .hash = hash_bytes(checksums.data(), checksums.size())});
  put(checksums);
  constexpr std::array<std::byte, 8> padding = {};
  put(std::span(padding).first((padding.size() - size_ % padding.size()) % padding.size()));
  checksums_.clear();
  chunk_start_ = size_;
}

void PackWriter::put(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (bytes.size() + unwritten_.size() > checksum_block_bytes) flush();
  if (bytes.size() > checksum_block_bytes) return file_.append(bytes.data(), bytes.size());
  if (!bytes.empty()) unwritten_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void PackWriter::flush() {
  file_.append(unwritten_.data(), unwritten_.size());
  unwritten_.clear();
}

ListedPack PackWriter::finish(bool is_durable) {
  write_held(0);
  std::ranges::stable_sort(entries_, {}, [](const PackEntry& entry) { return entry.name.view(); });
  const std::array end = {PackEnd{.entries = entries_.size()}};
  std::vector<std::byte> hashed;
  for (const auto bytes : {bytes_in(entries_), bytes_in(end).first(sizeof end - sizeof(PackEnd::digest))}) {
    hashed.insert(hashed.end(), bytes.begin(), bytes.end());
  }
  const std::array digest = {hash_bytes(hashed.data(), hashed.size())};
  put(hashed);
  put(bytes_in(digest));
  flush();
  if (is_durable) file_.sync(note_progress);
  return {size_, digest[0]};
}

void pack_folder(const fs::path& folder, std::string_view kind, PackWriter& writer) {
  const ColumnFolder stored(folder, kind);
  for (const auto& [name, shape] : stored.columns()) {
    if (shape.row_bytes == 0) report_damage(folder / name, "the manifest misstates this column");
    writer.copy(std::string(kind).append("/").append(name), shape.row_bytes, holds_offsets(stored, name),
                stored.open(name, shape.row_bytes));
  }
}

void verify_pack(const Pack& pack) {
  std::vector<Chunk> chunks;
  for (const PackEntry& entry : pack.entries()) pack.add_chunks({&entry, 1}, 0, 0, chunks);
  std::ranges::sort(chunks, {}, &Chunk::data);
  const ChunkSet set(pack.file(), std::move(chunks));
  for (const Chunk& chunk : set.chunks) {
    for (std::uint64_t at = 0; at < chunk.size; at += step_bytes) {
      note_progress();
      chunk.checked(at, std::min(at + step_bytes, chunk.size));
    }
  }
}

void copy_pack(const fs::path& from, const fs::path& to) {
  const Pack pack(from);
  verify_pack(pack);
  OutputFile copy(to);
  const std::span<const std::byte> bytes = pack.file()->bytes();
  for (std::uint64_t at = 0; at < bytes.size(); at += step_bytes) {
    note_progress();
    copy.append(&bytes[at], std::min<std::uint64_t>(step_bytes, bytes.size() - at));
  }
  copy.sync(note_progress);
}

}  // namespace rasterfeed
