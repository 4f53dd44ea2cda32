#pragma once

#include "producer/sources/scenario/scenario.h"
#include "producer/sources/store/store_rows.h"

namespace rasterfeed {

/// One scenario in the store's columns. Only `scene_map` is missing, since it depends on the scenarios before it.
struct ScenarioRows {
  ScenarioRows() = default;
  /// Throws as check_scenario does.
  explicit ScenarioRows(const Scenario& scenario);

  SceneRows scene;
  MapRows map;
  std::vector<std::string> scene_name, track_name;
  std::vector<std::uint32_t> scene_present, scene_ego_track;
  std::vector<TrackRole> track_role;

  /// The names of the lanes that had a boundary turned round. They are not stored, and the caller warns of them.
  std::vector<std::string> turned_lanes;
};

/// Streams scenarios into two column folders.
class ScenarioWriter {
 public:
  ScenarioWriter(ColumnWriter& scenes, ColumnWriter& maps);

  void append(const ScenarioRows& rows);

 private:
  void append_scene(const ScenarioRows& rows);

  ColumnWriter& scenes_;
  ColumnWriter& maps_;
  MapRows last_map_;
  std::uint32_t map_count_ = 0;
};

}  // namespace rasterfeed
