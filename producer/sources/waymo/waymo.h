#pragma once

#include "producer/sources/scenario/scenario_import.h"

/// Waymo Open Motion: one TFRecord file, or a folder or a pattern of the shards of one split.
namespace rasterfeed {

bool is_waymo(const fs::path& path);
PrepareReply open_waymo(const ImportJob& job);

/// Throws if the folder holds Waymo's Perception dataset in its form of Parquet tables.
void refuse_waymo_tables(const fs::path& folder);

}  // namespace rasterfeed
