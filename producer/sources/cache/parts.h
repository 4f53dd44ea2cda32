#pragma once

#include "producer/sources/cache/part_builder.h"

namespace rasterfeed {

/// A source's store in parts.
struct PartedStore {
  fs::path scenes;   ///< The index of its scenes and maps.
  fs::path details;  ///< The index of its details and features. It is empty unless the request needs one of them.
  Hash128 contents;  ///< As ContentsHash.
  std::unique_ptr<CacheFolder> folder;  ///< Null if the store went into a prepared dataset.
};

/// Finds the store in the cache. If it is not there, it builds the parts that are absent, and then the indexes. For a
/// request with `out`, all of these go into that prepared dataset.
PartedStore open_in_parts(const ImportJob& job, const SourceFiles& files, const MakePart& make);

/// The start of each message about a broken scenario. Every copy of the data uses the same store, so the store holds
/// only the rest, which begins with the result of `name_in_messages`.
std::string start_of_messages(const SourceFiles& files);
std::string name_in_messages(const SourceFiles& files, std::size_t shard);

}  // namespace rasterfeed
