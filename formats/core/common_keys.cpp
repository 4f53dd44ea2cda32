#include "formats/core/common_keys.h"

#include <algorithm>
#include <cstring>

#include "formats/core/steps.h"

namespace rasterfeed {

CommonKeys::CommonKeys(const Config& config, Fields& fields)
    : past_(history_steps(config)),
      future_(config.future_num_frames),
      group_(fields.add_group(Presence::on_request)),
      measured_(fields.add_group(Presence::on_request, {.velocities = true})),
      attributes_(fields.add_group()) {
  group_.add<std::int64_t>("index", identity, {}, {.origin = Origin::dataset});
  group_.add<std::int64_t>("source", identity, {}, {.presence = Presence::in_a_join, .origin = Origin::dataset});
  using enum AttributeKey::Owner;
  add_attribute_keys(config, scene, attributes_, "scene_", input, {}, present_attributes_);
  add_attribute_keys(config, track, attributes_, "track_", input, {}, present_attributes_);
  add_attribute_keys(config, state, attributes_, "history_", input, {past_ + 1}, history_attributes_);
  add_attribute_keys(config, state, attributes_, "target_", target, {future_}, future_attributes_);
}

void CommonKeys::add_subject_defaults(Fields& fields) const {
  fields.make_default(target_positions, target_yaws, history_positions, history_yaws, history_extents, agent_from_world,
                      world_from_agent, centroid, yaw, agent_extent, ego_extent, scene_index, host_id, timestamp,
                      track_id);
}

void CommonKeys::withdraw_subject_paths(Fields& fields) const {
  for (std::size_t field = 0; field < fields.all().size(); ++field) {
    const auto is_this = [field](const AttributeField& attribute) { return attribute.key.field == field; };
    if (fields.all()[field].role != identity && std::ranges::none_of(present_attributes_, is_this))
      fields.withdraw(field);
  }
}

void CommonKeys::write(const View& view, const Record& record) const {
  const auto [position, heading] = view.subject.state;
  const Matrix<3> pose = pose_matrix(position, std::cos(heading), std::sin(heading));
  const Matrix<3> local_from_world = inverse(pose);
  const bool moves = view.augmentation.moves;
  const Matrix<3> from_world = moves ? product(view.augmentation.matrix(), local_from_world) : local_from_world;
  write_matrix(from_world, record.values(agent_from_world));
  write_matrix(moves ? inverse(from_world) : pose, record.values(world_from_agent));
  write_subject(view, record);
  write_paths(view, local_from_world, record);
  if (record.has(measured_) || record.has(attributes_)) write_details(view, record);
}

void CommonKeys::write_subject(const View& view, const Record& record) const {
  const SceneArrays& scene = view.world.scene();
  const Subject& subject = view.subject;
  record.values(centroid)[0] = subject.state.position.x;
  record.values(centroid)[1] = subject.state.position.y;
  *record.values(yaw) = subject.state.yaw;
  for (const int axis : {0, 1, 2}) {
    const double length = view.augmentation.scale * subject.extent[axis];
    record.values(ego_extent)[axis] = length;
    record.values(agent_extent)[axis] = static_cast<float>(length);
  }
  *record.values(frame_index) = static_cast<std::int64_t>(subject.frame);
  *record.values(scene_index) = static_cast<std::int64_t>(scene.number);
  *record.values(timestamp) = scene.timestamps[subject.frame];
  *record.values(track_id) = subject.ego ? -1 : static_cast<std::int64_t>(view.world.track_id(subject.track));
  *record.values(agent_class) = static_cast<std::int64_t>(subject.agent_class);
  std::memcpy(record.values(host_id), scene.host.data(), host_id_bytes);
}

void CommonKeys::write_paths(const View& view, const Matrix<3>& local_from_world, const Record& record) const {
  const Config& config = view.config;
  const int ahead = config.future_num_frames;
  const Trajectory future{record.values(target_positions), record.values(target_yaws), record.values(target_velocities),
                          record.values(target_availabilities), record.values(future_extents)};
  future.write_poses(view, local_from_world, ahead, 1, config.future_step_size);
  future.write_future_velocities(view, ahead);
  if (view.augmentation.moves) future.follow(view.augmentation, ahead, ahead);

  const int back = subject_history_steps(config);
  const Trajectory history{record.values(history_positions), record.values(history_yaws),
                           record.values(history_velocities), record.values(history_availabilities),
                           record.values(history_extents)};
  history.write_poses(view, local_from_world, back + 1, 0, -config.history_step_size);
  history.write_past_velocities(view, local_from_world, back);
  if (view.augmentation.moves) history.follow(view.augmentation, back + 1, back);
  const float* now = history.velocities;
  if (back > 0) *record.values(curr_speed) = std::sqrt(now[0] * now[0] + now[1] * now[1]);
}

void CommonKeys::write_details(const View& view, const Record& record) const {
  // Calls `write(i, state)` for those of the subject's `count` steps from `first` on in which it has a state.
  const auto visit = [&view](int first, int direction, int count, const auto& write) {
    for (int i = 0; i < count; ++i) {
      const std::optional<std::uint64_t> frame = frame_of_step(view, first + direction * i);
      if (!frame) return;
      if (const std::optional<StateRef> state = view.subject.find_in(view.world, *frame)) write(i, *state);
    }
  };
  const int back = subject_history_steps(view.config) + 1;
  const int ahead = view.config.future_num_frames;
  if (record.has(measured_)) {
    visit(0, -1, back, VelocityWriter{view.world, sample_from_world(record), record.values(history_measured_)});
    visit(1, 1, ahead, VelocityWriter{view.world, sample_from_world(record), record.values(target_measured_)});
  }
  if (!record.has(attributes_)) return;
  for (const AttributeField& key : present_attributes_) visit(0, 1, 1, AttributeWriter(view.world, key, record));
  for (const AttributeField& key : history_attributes_) visit(0, -1, back, AttributeWriter(view.world, key, record));
  for (const AttributeField& key : future_attributes_) visit(1, 1, ahead, AttributeWriter(view.world, key, record));
}

}  // namespace rasterfeed
