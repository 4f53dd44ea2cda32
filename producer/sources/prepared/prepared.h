#pragma once

#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/prepared/manifest.h"

/// A prepared dataset: a store outside the cache that has all that its source had. It is the user's data, so it is
/// never rebuilt, and only the selections that are derived from it go to the cache.
namespace rasterfeed {

/// A dataset whose writing or copying has not ended counts too, so that the error can say so.
bool is_prepared(const fs::path& path);

/// Throws unless every file is there. The reply names the importer that made the dataset.
PrepareReply open_prepared(const ImportJob& job);

/// For a dataset whose files lie in `parts_folder`. It looks only at those that the request needs.
PrepareReply open_prepared_in(const ImportJob& job, const Manifest& manifest, const fs::path& parts_folder);

}  // namespace rasterfeed
