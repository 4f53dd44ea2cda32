#pragma once

#include "producer/sources/cache/source_files.h"
#include "producer/sources/python/importer_table.h"

/// Finds the shards of a Python importer, by their names alone. A source is one shard, a folder of shards, or a pattern
/// that matches shards.
namespace rasterfeed {

/// In a folder, it looks into only the first hundred folders.
bool has_shards(const PythonImporter& importer, const fs::path& source);

SourceFiles list_shards(const PythonImporter& importer, const fs::path& source);

}  // namespace rasterfeed
