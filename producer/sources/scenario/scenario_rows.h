#pragma once

#include <memory>

#include "producer/sources/scenario/scenario_map.h"

namespace rasterfeed {

/// One scenario in the store's columns. Only `scene_map` is missing, since it depends on the scenarios before it.
struct ScenarioRows {
  ScenarioRows() = default;
  /// Throws as check_scenario and ScenarioMap do. A `shared_map` takes the place of the scenario's features.
  ScenarioRows(Scenario scenario, Conversion conversion, std::shared_ptr<const ScenarioMap> shared_map = nullptr);

  SceneRows scene;
  std::vector<std::string> scene_name, track_name;
  std::vector<std::uint32_t> scene_present, scene_ego_track;
  std::vector<std::uint8_t> scene_key_step;
  std::vector<TrackRole> track_role;
  std::vector<std::uint64_t> scene_entries;
  std::vector<EntryVelocity> entry_velocity;
  DetailRows details;
  std::vector<StatedLane> route_lane;
  Recorded recorded;
  std::shared_ptr<const ScenarioMap> map;
};

}  // namespace rasterfeed
