#include "producer/sources/argoverse/argoverse.h"

#include <algorithm>

#include "common/base/fail.h"
#include "producer/sources/argoverse/python_importer.h"
#include "producer/sources/scenario/corrections.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

bool is_table_name(const std::string& name) { return name.starts_with("scenario_") && name.ends_with(".parquet"); }

bool is_table_or_map_name(const std::string& name) {
  return is_table_name(name) || (name.starts_with("log_map_archive_") && name.ends_with(".json"));
}

SourceFiles list_scenario_folders(const fs::path& source) {
  SourceFiles files{.source = source, .root = source, .is_data = is_table_or_map_name};
  std::string own_table;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(source)) {
    note_progress();
    std::string name = entry.path().filename();
    if (is_table_name(name)) own_table = name;
    // A link counts even if it leads nowhere, so that it is reported.
    const bool is_folder = entry.is_symlink(ignored) ? !entry.is_regular_file(ignored) : entry.is_directory(ignored);
    if (is_folder && !name.starts_with('.') && name != "lost+found") files.shards.push_back(std::move(name));
  }
  std::ranges::sort(files.shards);
  for (std::size_t shard = 0; !own_table.empty() && shard < files.shards.size(); ++shard) {
    if (std::ranges::none_of(names_in(files.path_of(shard)), is_table_name)) continue;
    fail_input("{}: {} lies among the scenarios' folders; move it into its own folder, or away", source.string(),
               own_table);
  }
  if (!own_table.empty() || files.shards.empty()) {
    files.root = source.parent_path();
    files.shards = {source.filename()};
  }
  return files;
}

/// The dataset gives the ego by its rear axle, and every other track by its middle.
void centre_ego(Scenario& scenario) {
  if (scenario.ego_track >= scenario.tracks.size()) return;
  ScenarioTrack& ego = scenario.tracks[scenario.ego_track];
  for (std::size_t i = 0; i < std::min(ego.states.size(), ego.frames.size()); ++i) {
    const StateDetail detail = i < ego.state_details.size() ? ego.state_details[i] : StateDetail{};
    scenario.recorded.states.push_back(as_raw_state(ego.states[i], detail, scenario.ego_track, ego.frames[i], true));
    move_ahead(ego.states[i], argoverse_middle_ahead);
  }
}

}  // namespace

bool is_argoverse(const fs::path& path) {
  int tries_left = 100;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(path, ignored)) {
    if (is_table_name(entry.path().filename())) return true;
    if (tries_left == 0 || !entry.is_directory(ignored)) continue;
    --tries_left;
    if (std::ranges::any_of(names_in(entry), is_table_name)) return true;
  }
  return false;
}

PrepareReply open_argoverse(const ImportJob& job) {
  PythonImporters importers(job.request.python, job.request.longest_silence());
  return import_scenarios(job, list_scenario_folders(job.source), [&importers](const fs::path& folder, bool lossless) {
    Scenario scenario = importers.read(folder, lossless);
    centre_ego(scenario);
    return scenario;
  });
}

}  // namespace rasterfeed
