#pragma once

#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/prepared/manifest.h"

/// Writes a prepared dataset into the request's `out`. Its files get their names only when they are on the disk, and
/// the manifest comes last, so a dataset is whole or is known not to be.
namespace rasterfeed {

/// Throws unless `out` is absent, empty, or what the same command has written before. Call it before the import.
void require_room_for_dataset(const ImportJob& job);

/// `reply` is the importer's answer to the job. Stores in parts already lie in `out`, and the others are packed here.
void write_prepared(const ImportJob& job, const PrepareReply& reply);

/// For a source that is itself prepared. Every byte is checked on the way.
void copy_prepared(const ImportJob& job, const Manifest& manifest, const fs::path& parts_folder);

}  // namespace rasterfeed
