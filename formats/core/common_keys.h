#pragma once

#include "formats/core/attribute_keys.h"
#include "formats/core/trajectory.h"

namespace rasterfeed {

/// The keys that a sample of any format can have: its ids, and its subject's pose and path. Batches have them on
/// request, unless a format makes them defaults with Fields::make_default().
class CommonKeys {
  using enum Role;
  const std::int64_t past_, future_;  ///< The numbers of steps, without the present.
  Fields::Group group_;

 public:
  CommonKeys(const Config& config, Fields& fields);

  /// Makes defaults of the keys that scoring a prediction needs.
  void add_identity_defaults(Fields& fields) const {
    fields.make_default(frame_index, world_from_agent, scene_index, track_id);
  }
  /// Makes defaults of the subject's pose, size and path, and of the ids of its scene.
  void add_subject_defaults(Fields& fields) const;

  /// Takes away the subject's path in l5kit's steps, for a format that counts time in its own way. Call it before
  /// adding any key.
  void withdraw_subject_paths(Fields& fields) const;

  void write(const View& view, const Record& record) const;

  /// The record's `agent_from_world`, which includes the augmentation.
  Matrix<3> sample_from_world(const Record& record) const { return read_matrix(record.values(agent_from_world)); }

  const Key<std::int64_t> frame_index = group_.add<std::int64_t>("frame_index", identity);
  const Key<float> target_positions = group_.add<float>("target_positions", target, {future_, 2});
  const Key<float> target_yaws = group_.add<float>("target_yaws", target, {future_, 1});
  const Key<float> target_velocities = group_.add<float>("target_velocities", target, {future_, 2});
  const Key<float> target_availabilities = group_.add<float>("target_availabilities", target, {future_});
  const Key<float> history_positions = group_.add<float>("history_positions", input, {past_ + 1, 2});
  const Key<float> history_yaws = group_.add<float>("history_yaws", input, {past_ + 1, 1});
  const Key<float> history_velocities =
      group_.add<float>("history_velocities", input, {past_, 2}, {.velocity_steps = static_cast<int>(past_)});
  const Key<float> history_availabilities = group_.add<float>("history_availabilities", input, {past_ + 1});
  const Key<double> agent_from_world = group_.add<double>("agent_from_world", identity, {3, 3});
  const Key<double> world_from_agent = group_.add<double>("world_from_agent", identity, {3, 3});
  const Key<double> centroid = group_.add<double>("centroid", identity, {2});
  const Key<double> yaw = group_.add<double>("yaw", identity);
  // As in l5kit, the ego's extent is float64, and an agent's is float32.
  const Key<float> agent_extent = group_.add<float>("extent", input, {3}, {.subjects = Subjects::agents});
  const Key<double> ego_extent = group_.add<double>("extent", input, {3}, {.subjects = Subjects::ego});
  const Key<float> history_extents = group_.add<float>("history_extents", input, {past_ + 1, 2});
  const Key<float> future_extents = group_.add<float>("future_extents", target, {future_, 2});
  const Key<float> curr_speed = group_.add<float>(
      "curr_speed", input, {}, {.presence = past_ > 0 ? Presence::on_request : Presence::never, .velocity_steps = 1});
  const Key<std::int64_t> scene_index = group_.add<std::int64_t>("scene_index", identity);
  const Key<std::uint8_t> host_id = group_.add<std::uint8_t>("host_id", identity, {host_id_bytes});
  const Key<std::int64_t> timestamp = group_.add<std::int64_t>("timestamp", identity);
  const Key<std::int64_t> track_id = group_.add<std::int64_t>("track_id", identity);
  const Key<std::int64_t> agent_class = group_.add<std::int64_t>("agent_class", identity);

 private:
  void write_subject(const View& view, const Record& record) const;
  void write_paths(const View& view, const Matrix<3>& local_from_world, const Record& record) const;
  void write_details(const View& view, const Record& record) const;

  Fields::Group measured_, attributes_;
  Key<float> history_measured_ = measured_.add<float>("history_measured_velocities", input, {past_ + 1, 2});
  Key<float> target_measured_ = measured_.add<float>("target_measured_velocities", target, {future_, 2});
  std::vector<AttributeField> present_attributes_, history_attributes_, future_attributes_;
};

}  // namespace rasterfeed
