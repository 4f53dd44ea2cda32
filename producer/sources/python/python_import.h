#pragma once

#include "producer/sources/python/importer_table.h"
#include "producer/sources/scenario/scenario_import.h"

namespace rasterfeed {

/// Has Python read the shards that the cache lacks. A user's importer also starts once if it lacks none, since only
/// Python can tell whether the code has changed.
PrepareReply open_with_python(const PythonImporter& importer, const ImportJob& job);

}  // namespace rasterfeed
