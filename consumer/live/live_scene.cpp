#include "consumer/live/live_scene.h"

#include "common/base/limits.h"
#include "consumer/rollout/agent_checks.h"

namespace rasterfeed {
namespace {

Extent as_extent(const std::array<double, 3>& sides) { return {float(sides[0]), float(sides[1]), float(sides[2])}; }

}  // namespace

World LiveScene::read(const LiveMap& map, std::span<const LiveFrame* const> frames, std::size_t most,
                      const Agent* centre) {
  if (frames.empty()) fail_input("there are no frames; give at least the present one");
  [](auto&... parts) { (parts.clear(), ...); }(agents_, velocities_, faces_, track_ids_, timestamps_, ego_poses_,
                                               tracks_);
  agent_starts_.assign(1, 0);
  face_starts_.assign(1, 0);
  frame_without_ego_.reset();
  SceneArrays scene = map.scene();
  conventions_ = scene.conventions;
  lights_.assign(scene.details.lights.begin(), scene.details.lights.end());
  for (std::size_t number = frames.size() - std::min(most, frames.size()); number < frames.size(); ++number) {
    add_frame(map, *frames[number], number);
  }
  if (centre != nullptr) {
    if (const std::string fault = fault_of(*centre); !fault.empty()) fail_input("the agent at the centre {}", fault);
    add_row(*centre);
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
  scene.details.velocities = velocities_;
  scene.details.lights = lights_;
  return World(scene, map.arrays(), map.photo());
}

void LiveScene::add_frame(const LiveMap& map, const LiveFrame& frame, std::size_t number) {
  if (std::max(frame.agents.size(), frame.lights.size()) > limits::agents_a_frame) {
    fail_input("frame {} has {} agents and {} lights; give at most {} of each", number, frame.agents.size(),
               frame.lights.size(), limits::agents_a_frame);
  }
  if (!std::isfinite(frame.ego_z)) fail_input("frame {}: ego_z is {}; give metres", number, frame.ego_z);
  std::optional<Pose> ego;
  for (Agent agent : frame.agents) {
    if (const std::string fault = fault_of(agent); !fault.empty()) {
      fail_input("frame {}: {} {}", number, name_of_track(agent.track_id), fault);
    }
    if (agent.track_id == ego_track_id) {
      if (ego) fail_input("frame {} has the ego twice; give the track id {} to one agent", number, ego_track_id);
      ego = agent.pose;
      const Extent usual = as_extent(map.scene().conventions.ego_extent);
      if (agent.extent == Extent{}) agent.extent = usual;
      if (!conventions_.ego_is_track) {
        if (agent.extent != usual) std::ranges::copy(agent.extent, conventions_.ego_extent.begin());
        continue;
      }
    }
    add_row(agent);
  }
  if (!ego) frame_without_ego_ = number;
  ego_poses_.push_back(ego ? EgoPose{ego->x, ego->y, frame.ego_z, ego->yaw} : EgoPose{NAN, NAN, frame.ego_z, NAN});
  timestamps_.push_back(frame.timestamp);
  agent_starts_.push_back(agents_.size());

  for (const LiveLight& light : frame.lights) {
    if (const std::optional<std::uint64_t> face = map.face_of(light)) {
      faces_.push_back(*face);
    } else {
      lights_.push_back({LiveMap::key_of(light.id)});  // Vectors tell a lane whose light is unknown from one without.
    }
  }
  face_starts_.push_back(faces_.size());
}

void LiveScene::add_row(const Agent& agent) {
  agents_.append(AgentRow{agent.pose.x, agent.pose.y, agent.extent, static_cast<float>(agent.pose.yaw),
                          agent.probability, track_of(agent.track_id), AgentRow::not_stored, agent.agent_class});
  velocities_.push_back({agent.velocity[0], agent.velocity[1]});
}

std::uint32_t LiveScene::track_of(std::int64_t id) {
  const auto [track, is_new] = tracks_.try_emplace(id, track_ids_.size());
  if (is_new) track_ids_.push_back(static_cast<std::uint64_t>(id));
  return track->second;
}

Focus LiveScene::focus_on(const World& world, std::int64_t track_id) const {
  // Lyft's pictures show the ego to every agent.
  if (frame_without_ego_ && (track_id == ego_track_id || !conventions_.ego_is_track)) {
    fail_input("frame {} lacks the ego; give it as the track {}", *frame_without_ego_, ego_track_id);
  }
  Focus focus{.frame = world.frames() - 1};
  if (track_id == ego_track_id) return focus;
  if (tracks_.contains(track_id)) focus.row = world.find_row(tracks_.at(track_id), world.rows_in(focus.frame));
  if (!focus.row)
    fail_input("the last frame has no track {}; give one of its tracks, or {} for the ego", track_id, ego_track_id);
  return focus;
}

}  // namespace rasterfeed
