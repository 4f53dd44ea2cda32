#include "producer/sample/fields/record_writer.h"

#include <algorithm>
#include <cstring>

#include "common/config/config.h"
#include "producer/sample/fields/mtr_agents.h"
#include "producer/sample/fields/mtr_map.h"
#include "producer/sample/fields/requested_keys.h"
#include "producer/sample/fields/trajectory.h"
#include "producer/sample/fields/vector_map.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed {
namespace {

void write_subject(const View& view, const Record& record) {
  const SceneArrays& scene = view.world.scene();
  const Subject& subject = view.subject;
  record.values<double>("centroid")[0] = subject.state.position.x;
  record.values<double>("centroid")[1] = subject.state.position.y;
  *record.values<double>("yaw") = subject.state.yaw;
  // l5kit gives the recording vehicle's extent as float64, and an agent's as float32.
  for (const int axis : {0, 1, 2}) {
    const double length = view.augmentation.scale * subject.extent[axis];
    record.values<double>("extent")[axis] = length;
    record.values<float>("extent")[axis] = static_cast<float>(length);
  }
  *record.values<std::int64_t>("frame_index") = static_cast<std::int64_t>(subject.frame);
  *record.values<std::int64_t>("scene_index") = static_cast<std::int64_t>(scene.number);
  *record.values<std::int64_t>("timestamp") = scene.timestamps[subject.frame];
  *record.values<std::int64_t>("track_id") =
      subject.ego ? -1 : static_cast<std::int64_t>(view.world.track_id(subject.track));
  *record.values<std::int64_t>("agent_class") = static_cast<std::int64_t>(subject.agent_class);
  std::memcpy(record.values<std::uint8_t>("host_id"), scene.host.data(), host_id_bytes);
}

void write_matrices(const View& view, const Matrix<3>& pose, const Matrix<3>& agent_from_world, const Record& record) {
  const auto write = [&record](RecordKey<double> key, const Matrix<3>& matrix) {
    std::memcpy(record.values(key), matrix.data(), sizeof matrix);
  };
  const bool moves = view.augmentation.moves;
  const Matrix<3> sample_from_world = moves ? product(view.augmentation.matrix(), agent_from_world) : agent_from_world;
  const Matrix<3> world_from_sample = moves ? inverse(sample_from_world) : pose;
  write("world_from_agent", world_from_sample);
  write("agent_from_world", sample_from_world);
  if (!record.has(Part::raster)) return;
  const Matrix<3> raster_from_world = product(raster_from_local(view.config), sample_from_world);
  write("raster_from_world", raster_from_world);
  write("world_to_image", raster_from_world);
  write("raster_from_agent", product(raster_from_world, world_from_sample));
}

void write_future(const View& view, const Matrix<3>& agent_from_world, const Record& record) {
  const Config& config = view.config;
  const int steps = config.future_num_frames;
  const Trajectory future{record.values<float>("target_positions"), record.values<float>("target_yaws"),
                          record.values<float>("target_velocities"), record.values<float>("target_availabilities"),
                          record.values<float>("future_extents")};
  future.write_poses(view, agent_from_world, steps, 1, config.future_step_size);
  future.write_future_velocities(view, steps);
  if (view.augmentation.moves) future.follow(view.augmentation, steps, steps);
}

void write_history(const View& view, const Matrix<3>& agent_from_world, const Record& record) {
  const Config& config = view.config;
  const int steps = subject_history_steps(config);
  const Trajectory history{record.values<float>("history_positions"), record.values<float>("history_yaws"),
                           record.values<float>("history_velocities"), record.values<float>("history_availabilities"),
                           record.values<float>("history_extents")};
  history.write_poses(view, agent_from_world, steps + 1, 0, -config.history_step_size);
  history.write_past_velocities(view, agent_from_world, steps);
  if (view.augmentation.moves) history.follow(view.augmentation, steps + 1, steps);
  if (steps == 0) return;
  const float* now = history.velocities;
  *record.values<float>("curr_speed") = std::sqrt(now[0] * now[0] + now[1] * now[1]);
}

/// It is `curr_speed` where the history has the step before. Otherwise that key is absent, or has l5kit's value.
float present_speed(const View& view, const Record& record) {
  if (subject_history_steps(view.config) > 0 && record.values<float>("history_availabilities")[1] != 0) {
    return *record.values<float>("curr_speed");
  }
  const std::uint64_t now = view.subject.frame;
  const auto [x, y] =
      velocity_since_last_pose(view, view.subject.find_in(view.world, now).value(), now).value_or(Point{});
  return static_cast<float>(std::sqrt(x * x + y * y) * view.augmentation.scale);
}

/// l5kit's vectorised samples repeat some of the subject's keys in other forms.
void write_vector_subject(const View& view, const Record& record) {
  const int past = history_steps(view.config) + 1;
  const int future = view.config.future_num_frames;
  *record.values<std::int64_t>("type") = static_cast<std::int64_t>(view.subject.agent_class);
  std::copy_n(record.values<float>("future_extents"), 2 * future, record.values<float>("target_extents"));
  std::copy_n(record.values<float>("target_availabilities"), future, record.values<bool>("target_availabilities"));
  std::copy_n(record.values<float>("history_availabilities"), past, record.values<bool>("history_availabilities"));
  std::copy_n(record.values<float>("history_availabilities"), past, record.values<bool>("agent_polyline_availability"));
  write_polyline(record.values<float>("history_positions"), record.values<float>("history_yaws"), past,
                 record.values<float>("agent_trajectory_polyline"));
  *record.values<float>({"speed", Given::for_agents}) = present_speed(view, record);
  if (future == 0) return;
  const float* next = record.values<float>("target_velocities");
  *record.values<float>({"speed", Given::for_ego}) = std::sqrt(next[0] * next[0] + next[1] * next[1]);
}

void write_other_parts(const View& view, const Record& record) {
  static thread_local OtherAgents others;
  if (has_vectors(view.config)) {
    if (record.has(Part::vector_subject)) write_vector_subject(view, record);
    constexpr std::array of_others = {Part::other_agents, Part::other_futures, Part::others_measured_velocities,
                                      Part::attributes};
    if (std::ranges::any_of(of_others, [&record](Part part) { return record.has(part); })) {
      others.choose(view);
      others.write(view, record);
    }
    write_vector_map(view, record);
  }
  write_mtr_agents(view, record);
  if (record.has(Part::mtr_map)) write_mtr_map(view, record);
  write_requested_keys(view, others, record);
}

}  // namespace

void write_record(const View& view, const Record& record) {
  const auto [position, yaw] = view.subject.state;
  const Matrix<3> pose = pose_matrix(position, std::cos(yaw), std::sin(yaw));
  const Matrix<3> agent_from_world = inverse(pose);
  write_subject(view, record);
  write_matrices(view, pose, agent_from_world, record);
  write_future(view, agent_from_world, record);
  write_history(view, agent_from_world, record);
  if (record.schema().parts != (bit_of(Part::subject) | bit_of(Part::raster))) write_other_parts(view, record);
}

}  // namespace rasterfeed
