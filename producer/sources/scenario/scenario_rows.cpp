#include "producer/sources/scenario/scenario_rows.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "common/base/limits.h"
#include "producer/sources/scenario/outlines.h"

namespace rasterfeed {
namespace {

/// The number that a name spells. "09" and "+9" spell none, so that two names never share a number.
std::optional<std::uint64_t> number_in(const std::string& name) {
  constexpr std::uint64_t most = 1ULL << 62;
  std::uint64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number < most && std::to_string(number) == name ? std::optional(number) : std::nullopt;
}

/// A track's id is the number that its name spells. The other tracks get the numbers after the highest of those.
std::vector<std::uint64_t> track_ids(const std::vector<ScenarioTrack>& tracks) {
  std::uint64_t next = 0;
  for (const ScenarioTrack& track : tracks) {
    if (const auto number = number_in(track.name)) next = std::max(next, *number + 1);
  }
  std::vector<std::uint64_t> ids;
  for (const ScenarioTrack& track : tracks) {
    const auto number = number_in(track.name);
    ids.push_back(number.value_or(next));
    if (!number) ++next;
  }
  return ids;
}

void add_agents(const Scenario& scenario, SceneRows& rows) {
  rows.frame_agents.assign(scenario.timestamps.size(), 0);
  for (const ScenarioTrack& track : scenario.tracks) {
    for (const std::uint32_t frame : track.frames) ++rows.frame_agents[frame];
  }
  std::vector<std::uint64_t> next_row(rows.frame_agents.size());
  std::exclusive_scan(rows.frame_agents.begin(), rows.frame_agents.end(), next_row.begin(), std::uint64_t{0});
  const std::uint64_t count = next_row.back() + rows.frame_agents.back();
  const auto resize = [count](auto&... columns) { (columns.resize(count), ...); };
  resize(rows.agent_centroid, rows.agent_extent, rows.agent_yaw, rows.agent_track, rows.agent_class);
  rows.agent_probability.assign(count, 1);
  rows.scene_agents = {count};
  rows.frame_ego.assign(next_row.size(), {NAN, NAN, NAN, NAN});

  for (std::uint32_t number = 0; number < scenario.tracks.size(); ++number) {
    const ScenarioTrack& track = scenario.tracks[number];
    for (std::size_t i = 0; i < track.states.size(); ++i) {
      const TrackState& state = track.states[i];
      const std::uint64_t row = next_row[track.frames[i]];
      next_row[track.frames[i]] = row + 1;
      rows.agent_centroid[row] = {state.x, state.y};
      rows.agent_extent[row] = {float(state.length), float(state.width), float(state.height)};
      rows.agent_yaw[row] = float(state.yaw);
      rows.agent_track[row] = number;
      rows.agent_class[row] = track.agent_class;
      if (number == scenario.ego_track) rows.frame_ego[track.frames[i]] = {state.x, state.y, 0, state.yaw};
    }
  }
}

std::uint64_t face_of(std::size_t shape, FaceColour colour) { return shape * 4 + static_cast<std::uint64_t>(colour); }

void add_lights(const Scenario& scenario, SceneRows& rows) {
  std::vector<std::size_t> lit;
  for (std::size_t shape = 0; shape < scenario.shapes.size(); ++shape) {
    if (!scenario.shapes[shape].lights.empty()) lit.push_back(shape);
  }
  for (std::size_t frame = 0; frame < scenario.timestamps.size(); ++frame) {
    const std::size_t before = rows.active_face.size();
    for (const std::size_t shape : lit) {
      const FaceColour colour = scenario.shapes[shape].lights.at(frame);
      if (colour != FaceColour::none) rows.active_face.push_back(face_of(shape, colour));
    }
    rows.frame_faces.push_back(rows.active_face.size() - before);
    if (rows.frame_faces.back() > limits::agents_a_frame) {
      fail_input("frame {} has over {} lights, which is the limit", frame, limits::agents_a_frame);
    }
  }
}

void add_outline(const Outline& outline, MapRows& rows) {
  Bounds bounds{outline[0].x, outline[0].y, outline[0].x, outline[0].y};
  for (const auto [x, y] : outline) {
    bounds = {std::min(bounds.min_x, x), std::min(bounds.min_y, y), std::max(bounds.max_x, x),
              std::max(bounds.max_y, y)};
    rows.point_x.push_back(x);
    rows.point_y.push_back(y);
  }
  rows.shape_bounds.push_back(bounds);
  rows.shape_points.push_back(outline.size());
}

MapRows map_rows(const std::vector<ScenarioShape>& shapes, std::vector<std::string>& turned_lanes) {
  constexpr std::array all_colours = {FaceColour::green, FaceColour::yellow, FaceColour::red};
  MapRows rows;
  for (std::size_t number = 0; number < shapes.size(); ++number) {
    const ScenarioShape& shape = shapes[number];
    const auto colours = std::span(all_colours).first(shape.lights.empty() ? 0 : all_colours.size());
    const bool is_opposed = has_opposed_boundaries(shape);
    if (is_opposed) turned_lanes.push_back(shape.name);
    for (const Outline& outline : is_opposed ? outlines_of(with_one_boundary_turned(shape)) : outlines_of(shape)) {
      add_outline(outline, rows);
      rows.shape_kind.push_back(shape.kind);
      rows.shape_faces.push_back(colours.size());
      for (const FaceColour colour : colours) {
        rows.face_id.push_back(face_of(number, colour));
        rows.face_colour.push_back(colour);
      }
    }
    if (rows.point_x.size() > limits::points_a_map) {
      fail_input("the map has over {} points, which is the limit", limits::points_a_map);
    }
  }
  rows.map_shapes = {rows.shape_kind.size()};
  return rows;
}

bool same_map(const MapRows& a, const MapRows& b) {
  const auto parts = [](const MapRows& map) {
    return std::tie(map.map_shapes, map.point_x, map.point_y, map.shape_kind, map.shape_points, map.shape_faces,
                    map.face_id);
  };
  return parts(a) == parts(b);
}

}  // namespace

ScenarioRows::ScenarioRows(const Scenario& scenario)
    : scene_name{scenario.name}, scene_present{scenario.present}, scene_ego_track{scenario.ego_track} {
  check_scenario(scenario);
  scene.scene_frames = {scenario.timestamps.size()};
  scene.scene_tracks = {scenario.tracks.size()};
  scenario.host.copy(scene.scene_host.emplace_back().data(), host_id_bytes);
  scene.frame_timestamp = scenario.timestamps;
  scene.track_id = track_ids(scenario.tracks);
  for (const ScenarioTrack& track : scenario.tracks) {
    track_name.push_back(track.name);
    track_role.push_back(track.role);
  }
  add_agents(scenario, scene);
  add_lights(scenario, scene);
  map = map_rows(scenario.shapes, turned_lanes);
}

// Appending no rows creates every column, so that even a store without scenarios has them all.
ScenarioWriter::ScenarioWriter(ColumnWriter& scenes, ColumnWriter& maps) : scenes_(scenes), maps_(maps) {
  append_scene({});
  last_map_.append_to(maps_);
  scenes_.append_texts("skipped_error", {});
}

void ScenarioWriter::append(const ScenarioRows& rows) {
  if (!same_map(rows.map, last_map_)) {
    rows.map.append_to(maps_);
    last_map_ = rows.map;
    ++map_count_;
  }
  append_scene(rows);
  scenes_.append("scene_map", std::vector{map_count_ - 1});
}

void ScenarioWriter::append_scene(const ScenarioRows& rows) {
  rows.scene.append_to(scenes_);
  scenes_.append_texts("scene_name", rows.scene_name);
  scenes_.append("scene_present", rows.scene_present);
  scenes_.append("scene_ego_track", rows.scene_ego_track);
  scenes_.append_texts("track_name", rows.track_name);
  scenes_.append("track_role", rows.track_role);
}

}  // namespace rasterfeed
