#pragma once

#include <string_view>

/// The names of what lies in the cache:
///
///     IMPORTER-HASH/v1-r1-KIND/        a store in a folder, under the hash of its data
///     IMPORTER-HASH/v2-r1-KIND         the index of a store in parts
///     IMPORTER-HASH/source             the path of the copy that the index was made from
///     IMPORTER-HASH/lease-N-PROCESS    an empty file for each process that uses these stores
///     IMPORTER-HASH/claim-STORE.N      exists while that store is built
///     IMPORTER-parts/v2-r1-HASH-KIND   a part, under the hash of its shards. Any number of indexes may list it.
///     IMPORTER-parts/lease-N-PROCESS   for each import that runs, and so has parts that no index lists yet
///     IMPORTER-parts/claim-HASH.N      exists while a part is built, or its shards are hashed
///     copies/v1-STAMP                  the hash of the files that have these paths, sizes and times
///     SOURCE.build-PROCESS/            one builder's unfinished files
namespace rasterfeed::cache_layout {

/// Stores in folders have the version 1 in their names, and packs have this one.
inline constexpr int pack_names_version = 2;
/// The pattern that the name of every store, index and part matches.
inline constexpr const char* store_pattern = "v[0-9]*-r[0-9]*-*";
inline constexpr std::string_view parts_suffix = "-parts";
inline constexpr std::string_view source_file = "source";

/// The folder of the notes that say which data each known copy holds.
inline constexpr std::string_view notes_folder = "copies";

/// A build's own folder is named SOURCE.build-TAG, and the store grows in a folder within it.
inline constexpr std::string_view build_infix = ".build-";
inline constexpr std::string_view unfinished_folder = "unfinished";

inline constexpr std::string_view claim_prefix = "claim-";
/// A damaged store gets a name with this prefix, and keeps it until no other machine can have the store mapped.
inline constexpr std::string_view replaced_prefix = "replaced-";

}  // namespace rasterfeed::cache_layout
