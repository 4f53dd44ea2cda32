#pragma once

#include <functional>
#include <optional>

#include "producer/sources/cache/parts.h"
#include "producer/sources/cache/source_identity.h"
#include "producer/sources/scenario/scenario_map.h"

/// All that the importers of scenarios have in common. Such an importer lists its shards and parses them. The parts,
/// the threads, broken scenarios and the selection of samples are handled here.
namespace rasterfeed {

/// Any thread may call it. An input error means that this scenario is broken. It names the field and not the path.
/// Unless `lossless` is set, it may leave out what scenario.h calls optional.
using ReadScenario = std::function<Scenario(const fs::path& shard, bool lossless)>;

/// For a source in which each shard holds one scenario. `Conversion` explains `shares_maps`.
PrepareReply import_scenarios(const ImportJob& job, const SourceFiles& files, const ReadScenario& read,
                              bool shares_maps = false);

/// Takes a task's scenarios in their order.
class ScenarioSink {
 public:
  /// A `shared_map` takes the place of the scenario's features. A scenario that cannot be stored counts as broken.
  virtual void add(Scenario scenario, std::shared_ptr<const ScenarioMap> shared_map) = 0;
  void add(Scenario scenario) { add(std::move(scenario), nullptr); }
  virtual void add_broken(std::string_view message) = 0;

 protected:
  ~ScenarioSink() = default;
};

/// One shard, while it is read. It lives until all its tasks have ended.
class ShardPass {
 public:
  using Task = std::function<void(ScenarioSink&)>;

  virtual std::size_t number() const = 0;
  virtual const fs::path& path() const = 0;
  /// As for ReadScenario.
  virtual bool lossless() const = 0;
  /// Tasks run on all cores, and their scenarios are stored in the order of these calls. If a task throws an input
  /// error, that counts as one more broken scenario. Messages name the `record`, if there is one.
  virtual void run(std::optional<std::size_t> record, Task task) = 0;
  /// For a shard that is one file, and whose every byte has been read. The file is then not read again for its hash.
  virtual void set_hash(const Hash128& hash) = 0;

 protected:
  ~ShardPass() = default;
};

/// For any source. `read` is called for each shard that must be imported, on any thread. Its errors end the import.
PrepareReply import_shards(const ImportJob& job, SourceFiles files, const std::function<void(ShardPass&)>& read,
                           bool shares_maps = false);

/// The answer to the job's request from a store of scenarios, with the selection that the request asks for.
PrepareReply reply_for(const ImportJob& job, const SourceFiles& files, const PartedStore& store);

void refuse_satellite(const ImportJob& job);

/// The details are opened with the features, since they say which lanes have signals. And early own logs have no column
/// of entry velocities, but have those among their details.
inline bool needs_details(const PrepareRequest& request, const ScenarioColumns& columns) {
  return request.needs != StoreNeeds{} || !columns.entry_velocity;
}

/// Warns of the broken scenarios that the import left out. `prefix` is as PrepareReply::skipped_prefix.
void warn_of_skipped(const ScenarioColumns& columns, const std::string& prefix);

/// The selection that the request asks for, from a store of scenarios.
fs::path open_track_selection(const ImportJob& job, const CacheFolder& folder, const fs::path& scenes);

}  // namespace rasterfeed
