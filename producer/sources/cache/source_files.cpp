#include "producer/sources/cache/source_files.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <utility>

#include "common/base/fail.h"
#include "producer/sources/store/in_order.h"

namespace rasterfeed {
namespace {

struct DataFile {
  std::size_t part;
  std::string name;  ///< Within its part. Empty if the part is the file.
  bool is_folder;
  Stamp stamp;
};

fs::path path_of(const SourceFiles& files, const DataFile& file) {
  return file.name.empty() ? files.path_of(file.part) : files.path_of(file.part) / file.name;
}

/// Unlike the modification time, the change time cannot be set, so no tool that restores times can hide an edit.
DataFile look_at(std::size_t part, const fs::path& path_of_part, const std::string& name) {
  note_progress();
  const std::string path = name.empty() ? path_of_part.native() : path_of_part.native() + '/' + name;
  struct stat status {};
  ::stat(path.c_str(), &status);
  const std::int64_t changed_ns = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
  const Hash128 hash = Hash128::of(
      fmt::format("{} {} {} {} {}", path, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, changed_ns));
  return {part, name, S_ISDIR(status.st_mode), {hash, changed_ns}};
}

std::vector<DataFile> files_in(const SourceFiles& files, std::size_t part) {
  const fs::path path = files.path_of(part);
  if (files.is_data == nullptr) return {look_at(part, path, "")};
  std::vector<DataFile> found;
  for (const std::string& name : names_in(path)) {
    if (!files.is_data(name)) continue;
    DataFile file = look_at(part, path, name);
    // A zarr may keep its chunks one folder deeper.
    const std::vector<std::string> inner_names = file.is_folder ? names_in(path / name) : std::vector<std::string>();
    if (inner_names.empty()) found.push_back(std::move(file));
    for (const std::string& inner : inner_names) {
      if (files.is_data(inner)) found.push_back(look_at(part, path, fs::path(name) / inner));
    }
  }
  return found;
}

void add(Stamp& sum, const Stamp& other) {
  sum.hash += other.hash;
  sum.last_change_ns = std::max(sum.last_change_ns, other.last_change_ns);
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

Stamp stamp_of_part(const SourceFiles& files, std::size_t part) {
  Stamp stamp{Hash128::of(fmt::format("{} {}", part, files.shards[part]))};
  for (const DataFile& file : files_in(files, part)) add(stamp, file.stamp);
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
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  thread_local std::vector<char> block(block_bytes);
  while (true) {
    note_progress();
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_system("{}: cannot read it ({})", path.string(), errno_text());
    if (got > 0) XXH3_128bits_update(state.get(), block.data(), got);
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return {hash.low64, hash.high64};
}

Hash128 hash_in_its_place(const SourceFiles& files, const DataFile& file) {
  return Hash128::of(
      fmt::format("{} {} {}", file.part, file.name, hash_file(path_of(files, file), files.most_file_bytes).hex()));
}

}  // namespace

Hash128 Hash128::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string Hash128::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

SourceFiles files_named(const fs::path& source, bool (*is_wanted)(const std::string& name)) {
  if (!is_folder(source)) return {source, source.parent_path(), {source.filename()}};
  SourceFiles files{source, source, names_in(source)};
  std::erase_if(files.shards, std::not_fn(is_wanted));
  return files;
}

Stamp stamp_of(const SourceFiles& files) {
  Stamp stamp{Hash128::of(files.root.string())};
  make_in_batches(
      "looking at the files", files.shards.size(), [&files](std::size_t part) { return stamp_of_part(files, part); },
      [&stamp](const Stamp& of_part) { add(stamp, of_part); });
  return stamp;
}

Hash128 hash_contents(const SourceFiles& files) {
  std::vector<DataFile> all;
  make_in_batches(
      "listing the files", files.shards.size(), [&files](std::size_t part) { return files_in(files, part); },
      [&all](const std::vector<DataFile>& found) { all.insert(all.end(), found.begin(), found.end()); });

  const bool with_names = files.names_count && files.shards.size() > 1;
  Hash128 sum;
  for (std::size_t part = 0; part < files.shards.size(); ++part) {
    sum += Hash128::of(fmt::format("part {} {}", part, with_names ? files.shards[part] : ""));
  }
  make_in_batches(
      "identifying the data", all.size(), [&](std::size_t file) { return hash_in_its_place(files, all[file]); },
      [&sum](const Hash128& hash) { sum += hash; });
  return sum;
}

}  // namespace rasterfeed
