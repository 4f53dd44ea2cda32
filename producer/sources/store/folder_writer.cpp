#include "producer/sources/store/folder_writer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/fail.h"
#include "common/store/damage.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {

void FolderWriter::OpenColumn::append(std::span<const std::byte> data) {
  bytes += data.size();
  while (!data.empty()) {
    const std::size_t taken = std::min(data.size(), checksum_block_bytes - block.size());
    block.insert(block.end(), data.begin(), data.begin() + taken);
    data = data.subspan(taken);
    if (block.size() == checksum_block_bytes) flush_block();
  }
}

void FolderWriter::OpenColumn::flush_block() {
  if (block.empty()) return;
  file.append(block.data(), block.size());
  checksums.push_back(hash_bytes(block.data(), block.size()));
  block.clear();
}

OutputFile FolderWriter::create(const std::string& name) const try {
  return OutputFile(folder_ / name);
} catch (const Error&) {
  if (std::error_code error; fs::exists(folder_, error) || error) throw;
  throw StoreDamaged(one_line(folder_.string()) + ": this folder was deleted while it was written; try again");
}

void FolderWriter::write(const std::string& name, std::size_t row_bytes, bool, std::span<const std::byte> rows) {
  auto found = columns_.find(name);
  if (found == columns_.end()) found = columns_.emplace(name, OpenColumn{create(name), row_bytes}).first;
  found->second.append(rows);
}

FolderWriter::Sizes FolderWriter::sizes() const {
  Sizes sizes;
  for (const auto& [name, open] : columns_) sizes[name] = open.bytes;
  return sizes;
}

void FolderWriter::rewind(const Sizes& sizes) {
  std::erase_if(columns_, [&sizes](const auto& column) { return !sizes.contains(column.first); });
  for (auto& [name, open] : columns_) {
    open.bytes = sizes.at(name);
    const std::uint64_t blocks = open.bytes / checksum_block_bytes;
    open.block.resize(open.bytes % checksum_block_bytes);
    if (blocks < open.checksums.size()) {  // The last block has been written, so it is read back.
      const MappedFile written(folder_ / name);
      std::ranges::copy(written.bytes().subspan(blocks * checksum_block_bytes, open.block.size()), open.block.begin());
    }
    open.checksums.resize(blocks);
    open.file.truncate(blocks * checksum_block_bytes);
  }
}

void FolderWriter::finish(bool is_durable) {
  nlohmann::json manifest = {{"format", "rasterfeed " + kind_}, {"version", store_version}, {"source", source_}};
  std::string contents;
  for (auto& [name, open] : columns_) {
    open.flush_block();
    contents += name + ' ' +
                std::to_string(hash_bytes(open.checksums.data(), open.checksums.size() * sizeof(std::uint64_t))) + '\n';
    open.file.append(open.checksums.data(), open.checksums.size() * sizeof(std::uint64_t));
    if (is_durable) open.file.sync(note_progress);
    manifest["columns"][name] = {{"rows", open.bytes / open.row_bytes}, {"row_bytes", open.row_bytes}};
  }
  manifest["digest"] = hash_bytes(contents.data(), contents.size());
  const std::string text = manifest.dump(1, ' ', false, nlohmann::json::error_handler_t::replace);
  OutputFile file = create(manifest_name);
  file.append(text.data(), text.size());
  if (is_durable) file.sync();
}

}  // namespace rasterfeed
