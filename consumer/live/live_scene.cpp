#include "consumer/live/live_scene.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "common/base/limits.h"
#include "common/sample/units.h"
#include "consumer/rollout/agent_checks.h"

namespace rasterfeed {
namespace {

Extent as_extent(const std::array<double, 3>& sides) { return {float(sides[0]), float(sides[1]), float(sides[2])}; }

}  // namespace

World LiveScene::read(const LiveMap& map, const FrameNeeds& needs, std::span<const LiveFrame* const> frames,
                      const Agent* centre, bool tracks_may_repeat) {
  if (frames.empty()) fail_input("there are no frames; give at least the present one");
  [](auto&... parts) { (parts.clear(), ...); }(agents_, velocities_, z_, faces_, track_ids_, latest_rows_, ego_poses_,
                                               tracks_, lights_, light_places_, signals_, routes_);
  for (auto* starts : {&agent_starts_, &face_starts_, &signal_starts_}) starts->assign(1, 0);
  frame_without_ego_.reset();
  tracks_may_repeat_ = tracks_may_repeat;
  SceneArrays scene = map.scene();
  conventions_ = scene.conventions;
  const std::size_t first = frames.size() - needs.seen_among(frames);
  frames = frames.subspan(first);
  if (needs.order_of_tracks) number_tracks(frames);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    add_agents(map, needs, *frames[i], first + i);
    add_lights(map, *frames[i]);
  }
  timestamps_ = timestamps_of(frames, first, needs);
  // Waymo's own frames count as 0.1 s apart, but that would misplace frames that are late or come at another rate.
  if (conventions_.has_nominal_rate && needs.past_seconds > 0) {
    conventions_.has_nominal_rate = keeps_usual_rate(timestamps_, needs);
  }
  add_attributes(needs, frames, first);
  needs_routes_ = needs.routes;
  if (needs_routes_) add_routes(map, *frames.back());
  require_measurements(needs);
  entry_frames_ = conventions_.ego_is_track && std::ranges::none_of(velocities_, is_measured) ? needs.entry_frames : 0;
  refuse_degrees();
  if (centre != nullptr) {
    if (const std::string fault = fault_of(*centre); !fault.empty()) fail_input("the agent at the centre {}", fault);
    add_row(*centre, NAN);
  }

  scene.conventions = conventions_;
  scene.ego_track = conventions_.ego_is_track && tracks_.contains(ego_track_id) ? tracks_.at(ego_track_id) : no_track;
  scene.track_ids = track_ids_;
  scene.timestamps = timestamps_;
  scene.ego_poses = ego_poses_;
  scene.agent_starts = agent_starts_;
  scene.agents = agents_.view();
  scene.face_starts = face_starts_;
  scene.active_faces = faces_;
  scene.details = {.lights = lights_,
                   .signal_starts = signal_starts_,
                   .signals = signals_,
                   .attributes = needs.attributes,
                   .block_attributes = block_attributes_,
                   .value_starts = value_starts_,
                   .values = values_,
                   .routes = routes_};
  if (needs.velocities != Need::ignored) scene.details.velocities = velocities_;
  if (needs.z != Need::ignored) scene.details.z = z_;
  return World(scene, map.arrays(), map.satellite());
}

/// A stored frame lists its agents in the order of the scene's tracks. This finds that order again from the frames': a
/// new track goes after the one that its frame lists before it, and after any there that are gone and have a lower id.
void LiveScene::number_tracks(std::span<const LiveFrame* const> frames) {
  std::list<std::int64_t> order;
  std::unordered_map<std::int64_t, std::list<std::int64_t>::iterator> places;
  for (const LiveFrame* frame : frames) {
    const auto is_listed = [frame](std::int64_t id) {
      return std::ranges::find(frame->agents, id, &Agent::track_id) != frame->agents.end();
    };
    auto next = order.begin();
    for (const Agent& agent : frame->agents) {
      const auto [place, is_new] = places.try_emplace(agent.track_id);
      while (is_new && next != order.end() && *next < agent.track_id && !is_listed(*next)) ++next;
      if (is_new) place->second = order.insert(next, agent.track_id);
      next = std::next(place->second);
    }
  }
  for (const std::int64_t id : order) track_of(id);
}

void LiveScene::add_agents(const LiveMap& map, const FrameNeeds& needs, const LiveFrame& frame, std::size_t number) {
  if (std::max(frame.agents.size(), frame.lights.size()) > limits::agents_a_frame) {
    fail_input("frame {} has {} agents and {} lights; give at most {} of each", number, frame.agents.size(),
               frame.lights.size(), limits::agents_a_frame);
  }
  if (!frame.z.empty() && frame.z.size() != frame.agents.size()) {
    fail_input("frame {} has {} agents and {} values of z; give one for each", number, frame.agents.size(),
               frame.z.size());
  }
  double ego_z = frame.ego_z;
  std::optional<Pose> ego;
  for (std::size_t i = 0; i < frame.agents.size(); ++i) {
    Agent agent = frame.agents[i];
    const double z = frame.z.empty() ? NAN : frame.z[i];
    if (std::isinf(z)) fail_input("frame {}: {} has the z {}; give metres", number, name_of_track(agent.track_id), z);
    if (const std::string fault = fault_of(agent); !fault.empty()) {
      fail_input("frame {}: {} {}", number, name_of_track(agent.track_id), fault);
    }
    if (agent.track_id == ego_track_id) {
      if (ego) fail_input("frame {} has the ego twice; give the track id {} to one agent", number, ego_track_id);
      ego = agent.pose;
      if (std::isnan(ego_z)) ego_z = z;
      const Extent usual = as_extent(map.scene().conventions.ego_extent);
      if (agent.extent == Extent{}) agent.extent = usual;
      if (!conventions_.ego_is_track) {
        if (agent.extent != usual) std::ranges::copy(agent.extent, conventions_.ego_extent.begin());
        continue;
      }
    }
    add_row(agent, z);
    const std::uint32_t track = agents_.view().tracks.back();
    if (std::exchange(latest_rows_[track], agents_.size()) > agent_starts_.back() && !tracks_may_repeat_) {
      fail_input("frame {} has the track {} twice; give each agent an id of its own", number, agent.track_id);
    }
  }
  if (!ego) frame_without_ego_ = number;
  if (std::isinf(ego_z)) fail_input("frame {}: ego_z is {}; give metres", number, ego_z);
  if (ego && needs.ego_z && std::isnan(ego_z)) {
    fail_input("frame {} has no ego_z, and this config's samples depend on it; give the ego's height in the world",
               number);
  }
  if (std::isnan(ego_z)) ego_z = 0;
  ego_poses_.push_back(ego ? EgoPose{ego->x, ego->y, ego_z, ego->yaw} : EgoPose{NAN, NAN, ego_z, NAN});
  agent_starts_.push_back(agents_.size());
}

void LiveScene::add_row(const Agent& agent, double z) {
  agents_.append(AgentRow{agent.pose.x, agent.pose.y, agent.extent, static_cast<float>(agent.pose.yaw),
                          agent.probability, track_of(agent.track_id), AgentRow::not_stored, agent.agent_class});
  velocities_.push_back({agent.velocity[0], agent.velocity[1]});
  z_.push_back(z);
}

void LiveScene::add_lights(const LiveMap& map, const LiveFrame& frame) {
  for (const LiveLight& light : frame.lights) {
    if (const std::optional<std::uint64_t> face = map.face_of(light)) faces_.push_back(*face);
    if (light.colour == LightColour::none || !conventions_.ego_is_track) continue;
    // Vector samples tell a lane with an unknown light from one with none. Colours come from the faces, not from here.
    const auto [place, is_new] = light_places_.try_emplace(LiveMap::key_of(light.id), lights_.size());
    if (is_new) lights_.push_back({place->first});
    if (lights_.size() > most_lights_a_scene) fail_input("the frames have over {} lights", most_lights_a_scene);
    signals_.push_back({place->second, SignalState::unknown});
  }
  face_starts_.push_back(faces_.size());
  signal_starts_.push_back(signals_.size());
}

void LiveScene::add_attributes(const FrameNeeds& needs, std::span<const LiveFrame* const> frames,
                               std::size_t first_number) {
  values_.clear();
  value_starts_.assign(1, 0);
  for (const AttributeName& attribute : needs.attributes) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      append_values(*frames[i], first_number + i, attribute, conventions_.ego_is_track, values_);
    }
    value_starts_.push_back(values_.size());
  }
  block_attributes_.resize(needs.attributes.size());
  std::iota(block_attributes_.begin(), block_attributes_.end(), 0);
}

void LiveScene::add_routes(const LiveMap& map, const LiveFrame& frame) {
  std::unordered_set<std::int64_t> tracks;
  std::unordered_set<std::uint64_t> keys;
  for (const auto& [track_id, lanes] : frame.routes) {
    if (!tracks.insert(track_id).second) fail_input("{} has two routes; give it one", name_of_track(track_id));
    if (lanes.size() > limits::route_lanes) {
      fail_input("the route of {} has {} lanes; give at most {}", name_of_track(track_id), lanes.size(),
                 limits::route_lanes);
    }
    const std::optional<std::uint32_t> track = find_track(track_id);
    if (!track) continue;
    if (lanes.empty()) routes_.push_back({LiveMap::key_of(""), *track});
    keys.clear();
    for (const std::string& lane : lanes) {
      const std::uint64_t key = LiveMap::key_of(lane);
      const char* const fault = !map.has_lane(key) ? ", which the map lacks" : !keys.insert(key).second ? " twice" : "";
      if (*fault != 0) {
        fail_input("the route of {} has the lane '{}'{}; give the ids of the map's lanes, each once",
                   name_of_track(track_id), lane.substr(0, 60), fault);
      }
      routes_.push_back({key, *track});
    }
  }
  std::ranges::stable_sort(routes_, {}, &StatedLane::track);
}

/// Some agents may lack a measurement, as in a store. If all lack it, the caller has forgotten to set it.
void LiveScene::require_measurements(const FrameNeeds& needs) const {
  if (agents_.size() == 0) return;
  if (needs.velocities == Need::required && std::ranges::none_of(velocities_, is_measured)) {
    fail_input("the frames have no velocities, and training's samples were made of measured ones; give them");
  }
  if (needs.z == Need::required && std::ranges::all_of(z_, [](double z) { return std::isnan(z); })) {
    fail_input("the frames have no heights, and training's samples were made of them; give each position its z");
  }
}

void LiveScene::refuse_degrees() const {
  const Agents agents = agents_.view();
  const bool is_ego_large = std::ranges::any_of(ego_poses_, exceeds_a_turn, &EgoPose::yaw);
  if (!is_ego_large && std::ranges::none_of(agents.yaws, exceeds_a_turn)) return;
  std::vector<PoseList> tracks(track_ids_.size() + 1);  // The last is for an ego that is no track.
  for (std::size_t frame = 0; frame < ego_poses_.size(); ++frame) {
    const double seconds = static_cast<double>(timestamps_[frame]) / 1e9;
    for (std::uint64_t row = agent_starts_[frame]; row < agent_starts_[frame + 1]; ++row) {
      tracks[agents.tracks[row]].push_back(
          {seconds, agents.centroids[row].x, agents.centroids[row].y, agents.yaws[row]});
    }
    const EgoPose& ego = ego_poses_[frame];
    if (!conventions_.ego_is_track && !std::isnan(ego.x)) tracks.back().push_back({seconds, ego.x, ego.y, ego.yaw});
  }
  // These frames may come from late in a long drive, when the ego has gone round many times.
  if (const std::optional<std::size_t> track = find_yaws_in_degrees(tracks, is_ego_large)) {
    const auto id = *track < track_ids_.size() ? static_cast<std::int64_t>(track_ids_[*track]) : ego_track_id;
    fail_input("{} has yaws that look like degrees; give radians, anticlockwise from the x axis", name_of_track(id));
  }
}

std::uint32_t LiveScene::track_of(std::int64_t id) {
  const auto [track, is_new] = tracks_.try_emplace(id, track_ids_.size());
  if (is_new) {
    track_ids_.push_back(static_cast<std::uint64_t>(id));
    latest_rows_.push_back(0);
  }
  return track->second;
}

std::optional<std::uint32_t> LiveScene::find_track(std::int64_t id) const {
  if (id == ego_track_id && !conventions_.ego_is_track) return no_track;
  return tracks_.contains(id) ? std::optional(tracks_.at(id)) : std::nullopt;
}

Focus LiveScene::focus_on(const World& world, std::int64_t track_id) const {
  // Lyft's pictures show the ego to every agent.
  if (frame_without_ego_ && (track_id == ego_track_id || !conventions_.ego_is_track)) {
    fail_input("frame {} lacks the ego; give it as the track {}", *frame_without_ego_, ego_track_id);
  }
  if (entry_frames_ > 0 && tracks_.contains(track_id)) {
    const auto earlier =
        agents_.view().tracks.first(agent_starts_[world.frames() - std::min(entry_frames_, world.frames())]);
    if (std::ranges::find(earlier, tracks_.at(track_id)) == earlier.end()) {
      fail_input(
          "{} has just appeared, and training's samples took the measured velocity there; give the frames "
          "velocities, or name only keys without speeds",
          name_of_track(track_id));
    }
  }
  // Without a future there is no path to match, and a guess would send a car where nobody told it to go.
  if (const auto track = find_track(track_id);
      needs_routes_ && track && std::ranges::count(routes_, *track, &StatedLane::track) == 0) {
    fail_input(
        "the config shows a route, and the last frame has none for {}; give its lanes' ids in the frame's "
        "routes, or an empty list for no route",
        name_of_track(track_id));
  }
  Focus focus{.frame = world.frames() - 1};
  if (track_id == ego_track_id) return focus;
  if (tracks_.contains(track_id)) focus.row = world.find_row(tracks_.at(track_id), world.rows_in(focus.frame));
  if (!focus.row)
    fail_input("the last frame has no track {}; give one of its tracks, or {} for the ego", track_id, ego_track_id);
  return focus;
}

}  // namespace rasterfeed
