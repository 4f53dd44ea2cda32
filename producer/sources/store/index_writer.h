#pragma once

#include <functional>

#include "producer/sources/store/pack_writer.h"

/// Joins parts into a store. Besides the list of the parts, an index holds a few small columns whole: those that are
/// searched or read for every scene when a dataset opens, and those whose values are row numbers of another column.
namespace rasterfeed {

/// The kind of a part's columns that describe its shards.
inline constexpr std::string_view shards_kind = "shards";

struct IndexedParts {
  std::vector<fs::path> files;
  std::string folder;  ///< The name of their folder, which lies beside that of the index. Empty if it is the same.
  std::string source;  ///< For messages.
};

/// The start of a message about one of a part's shards, which count from 0 in each part.
using NameShard = std::function<std::string(std::size_t part, std::size_t shard)>;

/// For parts with `Scenes` and `Maps`.
void write_scene_index(const IndexedParts& parts, const NameShard& name_shard, PackWriter& index);

/// For parts with `Details` and `Features`. `scenes` are the same parts' files of scenes.
void write_detail_index(const IndexedParts& parts, const std::vector<fs::path>& scenes, PackWriter& index);

}  // namespace rasterfeed
