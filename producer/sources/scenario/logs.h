#pragma once

#include "producer/sources/scenario/scenario_import.h"
#include "producer/sources/scenario/scenario_writer.h"
#include "producer/sources/store/folder_writer.h"

/// A user's own logs: a store outside the cache, which cannot be rebuilt.
namespace rasterfeed {

/// Fills an empty folder. The caller gives it its final name after finish().
class LogsWriter {
 public:
  static constexpr Conversion conversion = {.lossless = true, .shares_maps = true};

  LogsWriter(const fs::path& folder, const std::string& name);
  LogsWriter(const LogsWriter&) = delete;

  void append(const ScenarioRows& rows);
  void finish();
  /// After a failed write, drops the latest scenes until the others fit, and finishes. Returns how many those are.
  std::uint64_t salvage();

 private:
  struct Checkpoint {
    std::uint64_t scenes;
    FolderWriter::Sizes scenes_sizes, maps_sizes, details_sizes, features_sizes;
  };

  std::vector<Checkpoint> checkpoints_;
  fs::path folder_;
  FolderWriter scenes_, maps_, details_, features_;
  ScenarioWriter drawn_{scenes_, maps_, conversion.shares_maps};
  LosslessWriter lossless_{details_, features_};
};

/// As check_scenario(). It also refuses yaws and timestamps that are plainly in other units.
void check_own_scenario(const Scenario& scenario);

/// The path may also be a pattern of many writers' folders.
bool is_logs(const fs::path& path);
/// Throws unless the logs are whole, and of a known version. One folder is read in place, and only what is derived from
/// it goes to the cache. The folders of a pattern are packed into a part each, since thousands of them would have more
/// files than a process can map.
PrepareReply open_logs(const ImportJob& job);

}  // namespace rasterfeed
