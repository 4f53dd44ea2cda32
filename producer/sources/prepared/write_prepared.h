#pragma once

#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/prepared/manifest.h"

/// Writes a prepared dataset into the request's `out`. Its files get their names only when they are on the disk, and
/// the manifest comes last, so a dataset is whole or is known not to be.
namespace rasterfeed {

/// Throws unless `out` is absent, empty, or what the same command has written before. Call it before the import.
void require_room_for_dataset(const ImportJob& job);

/// Throws unless the dataset that is in `out` was prepared from a source of the same name and kind.
void require_same_source(const ImportJob& job, const Manifest& earlier);

/// Whether the later dataset has every scenario that the earlier one has. Each comes with the folder of its files.
bool loses_nothing(const fs::path& earlier_folder, const Manifest& earlier, const fs::path& later_folder,
                   const Manifest& later);

[[noreturn]] void refuse_overwriting(const std::string& out, const Manifest& earlier, std::string_view why);

/// `reply` is the importer's answer to the job. Stores in parts already lie in `out`, and the others are packed here.
void write_prepared(const ImportJob& job, const PrepareReply& reply);

/// For a source that is itself prepared. Every byte is checked on the way.
void copy_prepared(const ImportJob& job, const Manifest& manifest, const fs::path& parts_folder);

}  // namespace rasterfeed
