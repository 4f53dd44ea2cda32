#include "producer/sources/cache/source_files.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <utility>

#include "common/base/fail.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

/// Adds the file of that name within the shard, or the data in it if it is a folder.
void look_at(const SourceFiles& files, std::size_t shard, const fs::path& name, std::vector<DataFile>& found) {
  constexpr int most_depth = 8;  // Links may form a circle.
  note_progress();
  const std::string path = name.empty() ? files.path_of(shard) : files.path_of(shard) / name;
  struct stat status {};
  ::stat(path.c_str(), &status);
  const bool is_entered = files.is_data && S_ISDIR(status.st_mode) && std::ranges::distance(name) < most_depth;
  const std::vector<std::string> inner = is_entered ? names_in(path) : std::vector<std::string>();
  for (const std::string& entry : inner) {
    if (files.is_data(entry)) look_at(files, shard, name / entry, found);
  }
  if (!inner.empty() || (files.is_data && name.empty())) return;
  // Unlike the modification time, the change time cannot be set, so no tool that restores times can hide an edit.
  const std::int64_t changed_ns = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
  const Hash128 hash = Hash128::of(
      fmt::format("{} {} {} {} {}", path, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, changed_ns));
  found.push_back({shard, name, static_cast<std::uint64_t>(status.st_size), {hash, changed_ns}});
}

/// Like make_in_order, for many small tasks.
template <typename Make, typename Take>
void make_in_batches(const std::string& title, std::size_t count, const Make& make, const Take& take) {
  const std::size_t size = std::clamp<std::size_t>(count / 1024, 1, 64);
  const auto make_batch = [&](std::size_t batch) {
    std::vector<decltype(make(0))> made;
    for (std::size_t i = batch * size; i < std::min(count, (batch + 1) * size); ++i) made.push_back(make(i));
    return made;
  };
  make_in_order(title, (count + size - 1) / size, make_batch,
                [&take](const auto& made) { std::ranges::for_each(made, take); });
}

Stamp stamp_of_shard(const SourceFiles& files, std::size_t shard) {
  Stamp stamp{Hash128::of(fmt::format("{} {}", shard, files.shards[shard]))};
  for (const DataFile& file : files_in(files, shard)) stamp += file.stamp;
  return stamp;
}

}  // namespace

Hash128 Hash128::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string Hash128::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Hasher::Hasher() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void Hasher::add(std::string_view bytes) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

Hash128 Hasher::hash() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(static_cast<const XXH3_state_t*>(state_.get()));
  return {hash.low64, hash.high64};
}

SourceFiles files_named(const fs::path& source, bool (*is_wanted)(const std::string& name)) {
  if (!is_folder(source)) return {source, source.parent_path(), {source.filename()}};
  SourceFiles files{source, source, names_in(source)};
  std::erase_if(files.shards, std::not_fn(is_wanted));
  return files;
}

std::vector<DataFile> files_in(const SourceFiles& files, std::size_t shard) {
  std::vector<DataFile> found;
  if (!files.remote) {
    look_at(files, shard, "", found);
    return found;
  }
  for (const auto& [name, bytes, version] : files.remote->files_of(shard)) {
    const std::string facts = fmt::format("{} {} {} {}", files.path_of(shard).string(), name, bytes, version);
    found.push_back({shard, name, bytes, {Hash128::of(facts)}});
  }
  return found;
}

Stamp stamp_of(const SourceFiles& files) {
  Stamp stamp{Hash128::of(files.root.string() + (files.names_are_data ? " with names" : ""))};
  make_in_batches(
      "looking at the files", files.shards.size(), [&files](std::size_t shard) { return stamp_of_shard(files, shard); },
      [&stamp](const Stamp& of_shard) { stamp += of_shard; });
  return stamp;
}

Hash128 hash_file(const fs::path& path, std::uint64_t most_bytes) {
  constexpr std::size_t block_bytes = 1 << 18;
  Descriptor file;
  try {
    file = open_for_reading(path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::input) throw;
    return {};
  }
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && std::cmp_greater(status.st_size, most_bytes))
    return {};
  Hasher hasher;
  thread_local std::vector<char> block(block_bytes);
  while (true) {
    note_progress();
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got == 0) return hasher.hash();
    if (got < 0 && errno != EINTR) fail_system("{}: cannot read it ({})", path.string(), errno_text());
    if (got > 0) hasher.add({block.data(), static_cast<std::size_t>(got)});
  }
}

ContentsHash::ContentsHash(const SourceFiles& files) {
  const bool with_names = files.names_are_data || (files.names_count && files.shards.size() > 1);
  for (std::size_t shard = 0; shard < files.shards.size(); ++shard) {
    sum_ += Hash128::of(fmt::format("part {} {}", shard, with_names ? files.shards[shard] : ""));
  }
}

void ContentsHash::add(std::size_t shard, std::string_view name, const Hash128& file) {
  sum_ += Hash128::of(fmt::format("{} {} {}", shard, name, file.hex()));
}

Hash128 hash_contents(const SourceFiles& files) {
  std::vector<DataFile> all;
  make_in_batches(
      "listing the files", files.shards.size(), [&files](std::size_t shard) { return files_in(files, shard); },
      [&all](const std::vector<DataFile>& found) { all.insert(all.end(), found.begin(), found.end()); });
  ContentsHash contents(files);
  auto next = all.begin();
  make_in_batches(
      "identifying the data", all.size(),
      [&](std::size_t i) { return hash_file(all[i].within(files.path_of(all[i].shard)), files.most_file_bytes); },
      [&](const Hash128& hash) {
        contents.add(next->shard, next->name, hash);
        ++next;
      });
  return contents.hash();
}

}  // namespace rasterfeed
