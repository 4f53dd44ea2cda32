#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "common/os/files.h"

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

/// All the files that a store is made from. They are grouped in *parts*, and a part is a file or a folder of files: a
/// shard, a scenario's folder or a zarr's table.
struct SourceFiles {
  fs::path path_of(std::size_t shard) const { return root / shards[shard]; }

  fs::path source;  ///< What the user named, for messages.
  fs::path root;
  std::vector<std::string> shards;  ///< Relative to `root`, in the order in which they are read.
  /// Where the parts are folders, this chooses by name the files in them that hold data.
  bool (*is_data)(const std::string& name) = nullptr;
  /// If not, a renamed part is the same data. The name of an only part never counts.
  bool names_count = true;
  /// The importer must refuse any larger file. So such a file is not read first, which could take minutes.
  std::uint64_t most_file_bytes = UINT64_MAX;
};

/// The source is one file, or a folder whose files are those that `is_wanted` chooses by name.
SourceFiles files_named(const fs::path& source, bool (*is_wanted)(const std::string& name));

/// What the file system says of files without reading them: their paths, sizes and times. It changes whenever their
/// bytes do, and also when they are only copied or touched.
struct Stamp {
  Hash128 hash;
  std::int64_t last_change_ns = 0;  ///< Since 1970.
};

/// Looks at every file, on all cores.
Stamp stamp_of(const SourceFiles& files);

/// Reads every byte, on all cores. The result does not depend on where the files lie, or on their times. A file that
/// cannot be opened, or is too large, is hashed as such, and is left for the importer to report.
Hash128 hash_contents(const SourceFiles& files);

}  // namespace rasterfeed
