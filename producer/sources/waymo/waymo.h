#pragma once

#include "producer/sources/scenario/scenario_import.h"

/// Waymo Open Motion: one TFRecord file, or a folder of shards.
namespace rasterfeed {

/// Such as training.tfrecord-00007-of-01000, or a.tfrecord.
bool is_shard_name(const std::string& name);

/// In the order of their names.
std::vector<fs::path> list_shards(const fs::path& source);

std::unique_ptr<ScenarioReader> open_waymo(const std::vector<fs::path>& shards);

}  // namespace rasterfeed
