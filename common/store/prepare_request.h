#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "common/base/wire.h"
#include "common/config/store_needs.h"
#include "common/protocol/stream_spec.h"
#include "common/store/scenario_columns.h"
#include "common/store/shard_set.h"

/// What a consumer and the program rasterfeed-prepare, which builds stores, tell each other.
namespace rasterfeed {

/// A request that is too large for a packet comes in a file, whose descriptor travels with this packet.
inline constexpr std::string_view request_in_file_packet = "file";

/// The program sends this whenever its work has advanced, and then one PrepareReply.
inline constexpr std::string_view prepare_progress_packet = ".";

/// The program, or a Python importer that it started, is replaced if it dies or is stopped for this long.
inline constexpr std::chrono::seconds longest_helper_stop{2};
inline constexpr int most_helper_tries = 3;

struct SelectionRule {
  double threshold = 0.5;
  std::uint32_t min_frame_history = 0;
  std::uint32_t min_frame_future = 0;
  std::uint64_t chop_frames = 0;  ///< If not 0, only agents in each scene's frame of this number, counted from 1.
  // The rest is only for scenarios.
  std::uint32_t min_present_history = 0;
  std::uint32_t min_present_future = 0;
  std::uint32_t every_frame = 0;
  TrackRole least_role = TrackRole::scored;
  std::uint32_t prefers_focal = 0;  ///< In a scene with a focal track, only such tracks.
  double seen_after = 0;            ///< If not 0, only tracks that have a state at least this many seconds later.
  double whole_future = 0;  ///< If not 0, a chop comes earlier where the scene would end within so many seconds of it.
};

struct PrepareRequest {
  std::string cache;
  std::string source;
  std::string map;        ///< Empty if no map is needed; relative if no data folder is known. Only Lyft reads it.
  std::string satellite;  ///< The satellite image, with the same rules as `map`.
  std::string meta;
  std::uint32_t wants_selection = 0;
  SelectionRule rule;
  std::uint32_t skip_broken = 0;
  std::string python;
  int timeout_s = 120;
  StoreNeeds needs = {};
  std::uint32_t wants_shapes = 0;  ///< Whether the map is drawn.
  /// Asks for all that the source has, whatever a config needs. Lyft's map is then left out if `map` is empty, and
  /// only Lyft reads `satellite`.
  std::uint32_t wants_everything = 0;
  std::string out = {};  ///< The folder of the prepared dataset that is to be written. It needs `wants_everything`.
  std::string importers = {};  ///< As Source::importers.

  /// How long a helper may show no progress. Starting a program or one slow read can take seconds on a busy machine.
  std::chrono::seconds longest_silence() const { return std::chrono::seconds(std::max(timeout_s, 5)); }
};

/// One of l5kit's masks of agents, as a store.
struct StoredMask {
  double threshold = 0;
  std::string store;
};

struct PrepareReply {
  std::string scenes;
  std::string maps;
  std::string satellite;
  std::string selection;
  std::string features;
  std::string details;
  std::string importer;
  SourcePaths paths;
  std::vector<std::string> cache_folders;  ///< The folders of the stores above. The consumer leases each.
  /// A hash of the user's own scenes. It does not depend on their path, their map, the config or rasterfeed's version.
  std::uint64_t data_id = 0;
  std::uint64_t contents = 0;          ///< As SourceSpec::contents.
  std::string skipped_prefix;          ///< The path that goes in front of each line of the store's `skipped_error`.
  std::uint32_t has_nominal_rate = 0;  ///< As in Conventions.
  ShardSet shards;
  int revision = 0;               ///< Of the importer, when it made a prepared dataset.
  std::vector<StoredMask> masks;  ///< Only for a request with `out`.
  ErrorKind error_kind = ErrorKind::internal;
  std::string error;  ///< Empty on success.

  /// The stores that renderers read. Some may be empty.
  std::vector<std::string> stores() const { return {scenes, maps, satellite, features, details}; }
  SourceSpec spec(const Config& config, std::uint64_t frame_limit) const {
    return {config, scenes, maps, frame_limit, satellite, contents, paths, features, details, has_nominal_rate};
  }
};

}  // namespace rasterfeed
