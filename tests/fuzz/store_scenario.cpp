#include "tests/fuzz/store_scenario.h"

#include "producer/sample/world/details_reader.h"
#include "producer/sample/world/map_reader.h"
#include "producer/sources/scenario/scenario_writer.h"
#include "producer/sources/scenario/track_selection.h"
#include "producer/sources/store/folder_writer.h"
#include "tests/fuzz/harness.h"

namespace rasterfeed::fuzz {

void store_scenario(const ScenarioRows& rows) {
  static const std::array folders = {scratch("scenes"), scratch("maps"), scratch("details"), scratch("features"),
                                     scratch("selection")};
  FolderWriter scenes(folders[0], Scenes::kind, "");
  FolderWriter maps(folders[1], Maps::kind, "");
  FolderWriter details(folders[2], Details::kind, "");
  FolderWriter features(folders[3], Features::kind, "");
  ScenarioWriter(scenes, maps, true).append(rows);
  LosslessWriter(details, features).append(rows);
  for (FolderWriter* writer : {&scenes, &maps, &details, &features}) writer->finish();
  const Scenes stored(folders[0]);

  // The rows were sound, so any complaint of a reader is a finding.
  try {
    const SourceSpec spec{
        .config = {}, .scenes_folder = folders[0], .maps_folder = folders[1], .features_folder = folders[3]};
    const MapReader map_reader(spec);
    const FeatureReader feature_reader(spec);
    const FeatureMap map = feature_reader.read_for(0);
    require(map.shape_features.size() == map_reader.read(0).kinds.size(), "each shape has a feature");
    for (const std::uint32_t feature : map.near({0, 0}, 1e9)) {
      for (const double x : map.part(feature, PartRole::line).x) require(std::isfinite(x), "points are finite");
    }
    const DetailsReader details_reader(folders[2]);
    require(details_reader.read(stored, 0).z.size() == stored.agent_yaw.size(), "each state has its details");
  } catch (const Error& error) {
    require(false, error.what());
  }

  try {
    FolderWriter selection(folders[4], Selection::kind, "");
    select_tracks(stored, {}, selection);
  } catch (const Error&) {
    return;  // A sound scene may have no track that is marked as scored.
  }
}

}  // namespace rasterfeed::fuzz
