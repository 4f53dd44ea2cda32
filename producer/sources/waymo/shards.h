#pragma once

#include "producer/sources/cache/source_files.h"

namespace rasterfeed {

/// The TFRecords that a file's name, a folder or a pattern stands for, in the order of their names. There may be none.
SourceFiles find_shards(const fs::path& source);

/// Throws if the names show more than one split. Merged, they would put validation data into training.
void require_one_split(const SourceFiles& shards);

/// Logs a line if the names show that the split has more shards than these.
void report_missing_shards(const SourceFiles& shards);

}  // namespace rasterfeed
