#include "producer/sources/scenario/scenario_writer.h"

namespace rasterfeed {

// Appending no rows creates every column, so that even a store without scenarios has them all.
ScenarioWriter::ScenarioWriter(ColumnWriter& scenes, ColumnWriter& maps, bool shares_maps)
    : scenes_(scenes), maps_(maps), shares_maps_(shares_maps) {
  append_scene({});
  MapRows().append_to(maps_);
  if (shares_maps_) append_grid(maps_, std::nullopt);
  scenes_.append_texts("skipped_error", {});
}

void ScenarioWriter::append(const ScenarioRows& rows) {
  const ScenarioMap& map = *rows.map;
  // Where each scenario brings its own map, only consecutive ones share. That must stay so, since a pickled dataset
  // knows its data by the bytes of these stores.
  if (!shares_maps_ && !map_numbers_.contains(map.drawn_hash)) map_numbers_.clear();
  const auto [known, is_new] = map_numbers_.try_emplace(map.drawn_hash, map_count_);
  if (is_new) {
    ++map_count_;
    map.drawn.append_to(maps_);
    if (shares_maps_) append_grid(maps_, map.drawn.shape_bounds);
  }
  append_scene(rows);
  scenes_.append("scene_map", std::vector{known->second});
}

void ScenarioWriter::append_scene(const ScenarioRows& rows) {
  rows.scene.append_to(scenes_);
  scenes_.append_texts("scene_name", rows.scene_name);
  scenes_.append("scene_present", rows.scene_present);
  scenes_.append("scene_ego_track", rows.scene_ego_track);
  scenes_.append("scene_key_step", rows.scene_key_step);
  scenes_.append_texts("track_name", rows.track_name);
  scenes_.append("track_role", rows.track_role);
  scenes_.append_runs("scene_entries", rows.scene_entries);
  scenes_.append("entry_velocity", rows.entry_velocity);
}

LosslessWriter::LosslessWriter(ColumnWriter& details, ColumnWriter& features)
    : details_(details, true), recorded_(details), features_(features) {
  FeatureRows().append_to(features_);
  features_.append("scene_map", std::vector<std::uint32_t>());
  append_recorded({});
}

void LosslessWriter::append(const ScenarioRows& rows) {
  const auto [known, is_new] = map_numbers_.try_emplace(rows.map->features_hash, map_numbers_.size());
  if (is_new) rows.map->features.append_to(features_);
  features_.append("scene_map", std::vector{known->second});
  details_.append(rows.details);
  append_recorded(rows);
}

void LosslessWriter::append_recorded(const ScenarioRows& rows) {
  const auto append_rows = [&](const std::string& name, const auto& values) {
    recorded_.append_runs("scene_" + name + "s", std::vector<std::uint64_t>(rows.scene_name.size(), values.size()));
    recorded_.append(name, values);
  };
  append_rows("route_lane", rows.route_lane);
  append_rows("recorded_state", rows.recorded.states);
  append_rows("recorded_feature", rows.recorded.features);
  append_rows("recorded_light", rows.recorded.lights);
  append_rows("recorded_track", rows.recorded.tracks);
}

}  // namespace rasterfeed
