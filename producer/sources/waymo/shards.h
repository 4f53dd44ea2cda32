#pragma once

#include "common/store/shard_set.h"
#include "producer/sources/cache/source_files.h"

namespace rasterfeed {

/// The TFRecords that a file's name, a folder or a pattern stands for, in the order of their names. There may be none.
SourceFiles find_shards(const fs::path& source);

/// Throws unless all the names belong to one split. Merging splits would put held-out data into training.
void require_one_split(const SourceFiles& files);

/// Which numbered shards these are. A folder stands for its whole split, and a pattern for each shard whose name it
/// matches. Throws if one of those is missing, unless `skip_broken` is set.
ShardSet count_shards(const SourceFiles& files, bool skip_broken);

}  // namespace rasterfeed
