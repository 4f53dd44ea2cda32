#pragma once

#include <string_view>

/// The names of what lies in the cache:
///
///     IMPORTER-HASH/v1-r1-KIND/       a store, under the hash of its data
///     IMPORTER-HASH/lease-N-PROCESS   an empty file for each process that uses these stores
///     IMPORTER-HASH/claim-STORE.N     exists while that store is built
///     copies/v1-STAMP                 the hash of the copy whose files have these paths, sizes and times
///     SOURCE.build-PROCESS/           one builder's unfinished store
namespace rasterfeed::cache_layout {

/// The folder of the notes that say which data each known copy holds.
inline constexpr std::string_view notes_folder = "copies";

/// A build's own folder is named SOURCE.build-TAG, and the store grows in a folder within it.
inline constexpr std::string_view build_infix = ".build-";
inline constexpr std::string_view unfinished_folder = "unfinished";

inline constexpr std::string_view claim_prefix = "claim-";
/// A damaged store gets a name with this prefix, and keeps it until no other machine can have the store mapped.
inline constexpr std::string_view replaced_prefix = "replaced-";

}  // namespace rasterfeed::cache_layout
