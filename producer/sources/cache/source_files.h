#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/store/columns.h"

namespace rasterfeed {

struct Hash128 {
  static Hash128 of(std::string_view bytes);

  /// The sum of several hashes is a hash of all of them, in any order.
  void operator+=(const Hash128& other) {
    low += other.low;
    high += other.high;
  }
  auto operator<=>(const Hash128&) const = default;
  std::string hex() const;

  std::uint64_t low = 0;
  std::uint64_t high = 0;
};

/// Gives the Hash128 of bytes that arrive in pieces.
class Hasher {
 public:
  Hasher();
  void add(std::string_view bytes);
  Hash128 hash() const;

 private:
  std::shared_ptr<void> state_;
};

struct RemoteFile {
  std::string name;  ///< Within its shard. Empty if the shard is the file.
  std::uint64_t bytes = 0;
  std::string version;  ///< It changes whenever the bytes do.
};

/// Files that must be downloaded before they can be read. Any thread may call these.
struct RemoteFiles {
  virtual ~RemoteFiles() = default;
  /// Sorted by name. It is called often, so it must not ask the server.
  virtual std::vector<RemoteFile> files_of(std::size_t shard) const = 0;
  /// Puts these shards into the folder, under their names in SourceFiles::shards.
  virtual void fetch(Rows shards, const fs::path& folder) const = 0;
};

/// All the files that a store is made from. They are grouped in *shards*, and a shard is a file or a folder of files: a
/// TFRecord, a scenario's folder or a zarr's table.
struct SourceFiles {
  fs::path path_of(std::size_t shard) const { return root / shards[shard]; }

  fs::path source;  ///< What the user named, for messages.
  fs::path root;
  std::vector<std::string> shards;  ///< Relative to `root`, in the order in which they are read.
  /// Where the shards are folders, this chooses by name the files and folders in them that hold data.
  std::function<bool(const std::string& name)> is_data = nullptr;
  /// If not, a renamed shard is the same data. The name of an only shard does not count.
  bool names_count = true;
  /// The importer must refuse any larger file. So such a file is not read first, which could take minutes.
  std::uint64_t most_file_bytes = UINT64_MAX;
  /// Whether the importer may store a shard's name, so that even an only shard is other data once it is renamed.
  bool names_are_data = false;
  /// About how many shards one part of the store holds.
  std::size_t shards_a_part = 1000;
  std::shared_ptr<const RemoteFiles> remote = nullptr;
};

/// A source in a bucket. Its importer sees a folder of empty files with the objects' names.
class RemoteSource {
 public:
  /// Makes files that were listed in that folder stand for the objects.
  virtual void attach_to(SourceFiles& files) = 0;
  /// Gives the files that match their bytes, for the few that are no shards. They may lie outside the source.
  virtual void fetch_matching(const fs::path& pattern) = 0;

 protected:
  ~RemoteSource() = default;
};

/// The source is one file, or a folder whose files are those that `is_wanted` chooses by name.
SourceFiles files_named(const fs::path& source, bool (*is_wanted)(const std::string& name));

/// What the file system says of files without reading them: their paths, sizes and times. It changes whenever their
/// bytes do, and also when they are only copied or touched.
struct Stamp {
  void operator+=(const Stamp& other) {
    hash += other.hash;
    last_change_ns = std::max(last_change_ns, other.last_change_ns);
  }

  Hash128 hash;
  std::int64_t last_change_ns = 0;  ///< Since 1970.
};

struct DataFile {
  fs::path within(const fs::path& shard_path) const { return name.empty() ? shard_path : shard_path / name; }

  std::size_t shard;
  std::string name;  ///< Within its shard. Empty if the shard is the file.
  std::uint64_t bytes;
  Stamp stamp;
};

std::vector<DataFile> files_in(const SourceFiles& files, std::size_t shard);

/// Looks at every file, on all cores.
Stamp stamp_of(const SourceFiles& files);

/// A file that cannot be opened, or is too large, is hashed as such, and is left for the importer to report.
Hash128 hash_file(const fs::path& path, std::uint64_t most_bytes);

/// Sums the hashes of all of a source's files, in any order, to the hash of its data. That does not depend on where the
/// files lie, or on their times. Resume states store it, so this arithmetic may never change.
class ContentsHash {
 public:
  explicit ContentsHash(const SourceFiles& files);
  void add(std::size_t shard, std::string_view name, const Hash128& file);
  const Hash128& hash() const { return sum_; }

 private:
  Hash128 sum_;
};

/// Reads every byte for its ContentsHash, on all cores.
Hash128 hash_contents(const SourceFiles& files);

}  // namespace rasterfeed
