#include "producer/sources/scenario/scenario_rows.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "common/base/limits.h"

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

/// Returns the agent row of each state, track by track.
std::vector<std::uint32_t> add_agents(const Scenario& scenario, SceneRows& rows) {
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
  std::vector<std::uint32_t> state_rows;
  state_rows.reserve(count);

  for (std::uint32_t number = 0; number < scenario.tracks.size(); ++number) {
    const ScenarioTrack& track = scenario.tracks[number];
    for (std::size_t i = 0; i < track.states.size(); ++i) {
      const TrackState& state = track.states[i];
      const std::uint64_t row = next_row[track.frames[i]];
      next_row[track.frames[i]] = row + 1;
      state_rows.push_back(row);
      rows.agent_centroid[row] = {state.x, state.y};
      rows.agent_extent[row] = {float(state.length), float(state.width), float(state.height)};
      rows.agent_yaw[row] = float(state.yaw);
      rows.agent_track[row] = number;
      rows.agent_class[row] = track.agent_class;
      if (number == scenario.ego_track) rows.frame_ego[track.frames[i]] = {state.x, state.y, 0, state.yaw};
    }
  }
  return state_rows;
}

std::vector<EntryVelocity> entry_velocities(const Scenario& scenario, std::span<const std::uint32_t> state_rows) {
  std::vector<EntryVelocity> entries;
  for (const ScenarioTrack& track : scenario.tracks) {
    for (std::size_t i = 0; i < std::min(track.states.size(), track.state_details.size()); ++i) {
      const Velocity velocity = track.state_details[i].velocity;
      const bool enters = i == 0 || track.frames[i - 1] + 1 != track.frames[i];
      if (enters && std::isfinite(velocity.x + velocity.y)) entries.push_back({state_rows[i], velocity});
    }
    state_rows = state_rows.subspan(track.states.size());
  }
  std::ranges::sort(entries, {}, &EntryVelocity::row);
  return entries;
}

/// A lane that has several signals in one frame shows the highest colour.
void add_lights(const Scenario& scenario, const ScenarioMap& map, SceneRows& rows) {
  std::vector<std::optional<std::uint64_t>> first_faces;
  first_faces.reserve(scenario.lights.size());
  for (const ScenarioLight& light : scenario.lights) first_faces.push_back(map.first_face_of(light.lane));
  std::vector<std::pair<std::uint32_t, std::uint64_t>> lit;
  for (const auto& [frame, signal] : scenario.signals) {
    const auto colour = static_cast<std::uint64_t>(colour_of(signal.state));
    const bool is_shown = colour != 0 && first_faces[signal.light] && frame < scenario.timestamps.size();
    if (is_shown) lit.emplace_back(frame, *first_faces[signal.light] + colour);
  }
  std::ranges::sort(lit);
  rows.frame_faces.assign(scenario.timestamps.size(), 0);
  for (std::size_t i = 0; i < lit.size(); ++i) {
    const auto [frame, face] = lit[i];
    if (i + 1 < lit.size() && lit[i + 1].first == frame && lit[i + 1].second / 4 == face / 4) continue;
    rows.active_face.push_back(face);
    if (++rows.frame_faces[frame] > limits::agents_a_frame) {
      fail_input("frame {} has over {} lights, which is the limit", frame, limits::agents_a_frame);
    }
  }
}

void add_track_details(const Scenario& scenario, std::span<const std::uint32_t> state_rows, DetailRows& rows) {
  rows.agent_velocity.resize(state_rows.size());
  rows.agent_z.assign(state_rows.size(), NAN);
  for (std::uint32_t number = 0; number < scenario.tracks.size(); ++number) {
    const ScenarioTrack& track = scenario.tracks[number];
    for (std::size_t i = 0; i < std::min(track.states.size(), track.state_details.size()); ++i) {
      rows.agent_velocity[state_rows[i]] = track.state_details[i].velocity;
      rows.agent_z[state_rows[i]] = track.state_details[i].z;
    }
    state_rows = state_rows.subspan(track.states.size());
    rows.track_detail.emplace_back(track.detail).agent_class = static_cast<std::int8_t>(track.agent_class);
    rows.track_type.push_back(track.type);
    for (const RawState& state : track.raw_states) rows.raw_state.emplace_back(state).track = number;
  }
  rows.scene_raw_states = {rows.raw_state.size()};
}

void add_signals(Scenario& scenario, DetailRows& rows) {
  for (const ScenarioLight& light : scenario.lights) {
    rows.light.push_back({face_number(light.lane), light.stop_x, light.stop_y, light.stop_z});
    rows.light_id.push_back(light.lane);
  }
  rows.scene_lights = {rows.light.size()};
  rows.frame_signals.assign(scenario.timestamps.size(), 0);
  std::ranges::stable_sort(scenario.signals, {}, &ScenarioSignal::frame);
  for (const auto& [frame, signal] : scenario.signals) {
    if (frame >= rows.frame_signals.size()) break;
    ++rows.frame_signals[frame];
    rows.signal.push_back(signal);
  }
}

void add_attributes(Scenario& scenario, std::span<const std::uint32_t> state_rows, DetailRows& rows) {
  rows.blocks = std::move(scenario.attributes);
  rows.scene_blocks = {rows.blocks.size()};
  for (AttributeBlock& block : rows.blocks) {
    const AttributeScope scope = block.kind.scope;
    const std::size_t unless_scene = scope == AttributeScope::track ? scenario.tracks.size() : state_rows.size();
    block.values.resize(scope == AttributeScope::scene ? 1 : unless_scene, no_value);
    if (scope != AttributeScope::state) continue;
    const std::vector<std::int64_t> by_track = block.values;
    for (std::size_t i = 0; i < by_track.size(); ++i) block.values[state_rows[i]] = by_track[i];
  }
}

}  // namespace

ScenarioRows::ScenarioRows(Scenario scenario, Conversion conversion, std::shared_ptr<const ScenarioMap> shared_map)
    : scene_name{scenario.name},
      scene_present{scenario.present},
      scene_ego_track{scenario.ego_track},
      scene_key_step{scenario.key_frame_step},
      map(std::move(shared_map)) {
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
  const std::vector<std::uint32_t> state_rows = add_agents(scenario, scene);
  entry_velocity = entry_velocities(scenario, state_rows);
  scene_entries = {entry_velocity.size()};
  if (!map) map = std::make_shared<const ScenarioMap>(std::move(scenario.features), scenario.lights, conversion);
  add_lights(scenario, *map, scene);
  if (!conversion.lossless) return;
  add_track_details(scenario, state_rows, details);
  for (std::uint32_t track = 0; track < scenario.tracks.size(); ++track) {
    for (const std::string& lane : scenario.tracks[track].route) route_lane.push_back({face_number(lane), track});
  }
  recorded = std::move(scenario.recorded);
  // No importer both corrects features and gives lanes boundaries, so these stay in the order of their places.
  if (!conversion.shares_maps)
    recorded.features.insert(recorded.features.end(), map->recorded.begin(), map->recorded.end());
  add_signals(scenario, details);
  add_attributes(scenario, state_rows, details);
}

}  // namespace rasterfeed
