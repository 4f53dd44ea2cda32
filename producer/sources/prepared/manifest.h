#pragma once

#include <map>
#include <string>

#include "common/store/pack.h"
#include "common/store/shard_set.h"

namespace rasterfeed {

/// What rasterfeed-dataset.json says of a prepared dataset. Every later release must read it, so a key may be added but
/// never changed. docs/formats.md describes each.
struct Manifest {
  std::string text() const;

  std::string source;  ///< The last name in the path that it was prepared from.
  std::string importer;
  int revision = 0;
  // These four are as in PrepareReply.
  std::uint64_t data_id = 0;
  bool has_nominal_rate = false;
  ShardSet shards;
  std::string skipped_prefix;                 ///< Without its folders.
  std::map<std::string, std::string> stores;  ///< The file with each kind of columns.
  std::map<std::string, ListedPack> files;    ///< Everything that the dataset has in its folder of parts.
};

/// The key in `stores` of l5kit's mask for this threshold.
std::string name_of_mask(double threshold);

/// Throws if the file is absent, damaged or of a later version.
Manifest read_manifest(const fs::path& file);

}  // namespace rasterfeed
