#pragma once

#include <functional>
#include <optional>

#include "producer/sources/cache/cache_folder.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/scenario/scenario.h"

/// All that the importers of scenarios have in common. Such an importer lists its files and parses them. The cache,
/// the threads, broken scenarios and the selection of samples are handled here.
namespace rasterfeed {

/// Any thread may call it. An input error means that this scenario is broken. It names the field and not the path.
/// Unless `lossless` is set, it may leave out what scenario.h calls optional.
using ReadScenario = std::function<Scenario(const fs::path& part, bool lossless)>;

/// For a source in which each part holds one scenario. `Conversion` explains `shares_maps`.
PrepareReply import_scenarios(const ImportJob& job, SourceFiles files, const ReadScenario& read,
                              bool shares_maps = false);

struct ScenarioPlace {
  std::size_t part;
  std::optional<std::size_t> record = {};  ///< Its number within the part, unless it is the whole part.
  std::uint64_t start = 0;                 ///< The record's first byte.
};

/// A source's scenarios in order, where a part may hold several.
struct ScenarioReader {
  std::vector<ScenarioPlace> places;
  /// As ReadScenario.
  std::function<Scenario(const fs::path& part, std::uint64_t start, bool lossless)> read;
};

/// `open` is called only if a store must be built.
PrepareReply import_scenarios(const ImportJob& job, const SourceIdentity& data,
                              const std::function<ScenarioReader()>& open, bool shares_maps = false);

void refuse_satellite(const ImportJob& job);

/// The selection that the request asks for, from a store of scenarios.
fs::path open_track_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes);

}  // namespace rasterfeed
