#include "producer/sample/fields/record_writer.h"

#include <algorithm>
#include <cstring>

#include "producer/sample/world/numpy_math.h"

namespace rasterfeed {
namespace {

struct State {
  Point position;
  float yaw, length, width;
};

State state_of(const Scenes& scenes, const Subject& subject, std::uint64_t row) {
  if (subject.ego) {
    const EgoPose& pose = scenes.frame_ego[row];
    return {{pose.x, pose.y},
            static_cast<float>(pose.yaw),
            float(subject.vehicle_extent[0]),
            float(subject.vehicle_extent[1])};
  }
  const Extent& extent = scenes.agent_extent[row];
  return {scenes.agent_centroid[row], scenes.agent_yaw[row], extent[0], extent[1]};
}

struct Trajectory {
  Trajectory(std::byte* record, const TrajectoryOffsets& at)
      : positions(reinterpret_cast<float*>(record + at.positions)),
        yaws(reinterpret_cast<float*>(record + at.yaws)),
        velocities(reinterpret_cast<float*>(record + at.velocities)),
        availabilities(reinterpret_cast<float*>(record + at.availabilities)),
        extents(reinterpret_cast<float*>(record + at.extents)) {}

  /// Pose i is that of `first_step + i` steps of `stride` frames from the subject's. Absent ones stay zero.
  void write_poses(const View& view, const Matrix<3>& agent_from_world, int count, int first_step,
                   std::int64_t stride) const {
    const Scenes& scenes = view.scenes;
    const Subject& subject = view.subject;
    // Each frame's row lies in other cache lines, so all are asked for before any is used.
    static thread_local std::vector<std::optional<std::uint64_t>> rows;
    rows.assign(count, std::nullopt);
    for (int i = 0; i < count; ++i) {
      const std::uint64_t frame = subject.frame + (first_step + i) * stride;
      if (frame < subject.frame - view.frames_before() || frame >= subject.frames.end) break;
      const std::optional<std::uint64_t> row = rows[i] = subject.ego ? frame : row_in(scenes, subject, frame);
      if (subject.ego || !row) continue;
      __builtin_prefetch(&scenes.agent_centroid[*row]);
      __builtin_prefetch(&scenes.agent_extent[*row]);
      __builtin_prefetch(&scenes.agent_yaw[*row]);
    }
    for (int i = 0; i < count; ++i) {
      const std::optional<std::uint64_t> row = rows[i];
      if (!row) continue;
      const State state = state_of(scenes, subject, *row);
      for (const int axis : {0, 1}) {
        positions[2 * i + axis] = static_cast<float>(apply(agent_from_world, axis, state.position.x, state.position.y));
      }
      yaws[i] = wrapped_difference(state.yaw, static_cast<float>(subject.yaw));
      extents[2 * i] = state.length;
      extents[2 * i + 1] = state.width;
      availabilities[i] = 1;
      if (!std::isfinite(positions[2 * i] + positions[2 * i + 1] + yaws[i] + state.length + state.width)) {
        refuse_row(scenes, subject.ego, *row);
      }
    }
  }

  void follow(const Change& change, int poses, int velocity_count) const {
    Matrix<3> matrix = change.matrix();
    const auto move = [&matrix](float* point) {
      const double x = point[0];
      const double y = point[1];
      for (const int axis : {0, 1}) point[axis] = static_cast<float>(apply(matrix, axis, x, y));
    };
    for (int i = 0; i < poses; ++i) {
      if (availabilities[i] == 0) continue;
      move(positions + 2 * i);
      yaws[i] = wrapped_difference(change.mirrored ? -yaws[i] : yaws[i], static_cast<float>(-change.turn));
      for (const int axis : {0, 1}) extents[2 * i + axis] *= static_cast<float>(change.scale);
    }
    matrix[0][2] = matrix[1][2] = 0;
    for (int i = 0; i < velocity_count; ++i) move(velocities + 2 * i);
  }

  float* positions;
  float* yaws;
  float* velocities;
  float* availabilities;
  float* extents;
};

void store(const Matrix<3>& matrix, double* to) { std::memcpy(to, matrix.data(), sizeof matrix); }

}  // namespace

void write_record(const View& view, const Config& config, const RecordLayout& layout, std::byte* record) {
  const Scenes& scenes = view.scenes;
  const Subject& subject = view.subject;
  const Change& change = view.change;
  std::memset(record, 0, layout.bytes);
  RecordHead& head = *reinterpret_cast<RecordHead*>(record);
  const Matrix<3> pose = pose_matrix(subject.position, std::cos(subject.yaw), std::sin(subject.yaw));
  const Matrix<3> agent_from_world = inverse(pose);
  const Matrix<3> sample_from_world = change.moves ? product(change.matrix(), agent_from_world) : agent_from_world;
  const Matrix<3> world_from_sample = change.moves ? inverse(sample_from_world) : pose;
  const Matrix<3> raster_from_world = product(raster_from_local(config), sample_from_world);
  store(world_from_sample, head.world_from_agent);
  store(sample_from_world, head.agent_from_world);
  store(raster_from_world, head.raster_from_world);
  store(product(raster_from_world, world_from_sample), head.raster_from_agent);
  head.centroid[0] = subject.position.x;
  head.centroid[1] = subject.position.y;
  head.yaw = subject.yaw;
  for (const int axis : {0, 1, 2}) {
    head.ego_extent[axis] =
        change.scale * (subject.ego ? subject.vehicle_extent[axis] : scenes.agent_extent[subject.row][axis]);
    head.agent_extent[axis] = static_cast<float>(head.ego_extent[axis]);
  }
  head.frame_index = static_cast<std::int64_t>(subject.frame - subject.frames.begin);
  head.scene_index = static_cast<std::int64_t>(subject.scene);
  head.timestamp = scenes.frame_timestamp[subject.frame];
  head.track_id = subject.ego ? -1 : static_cast<std::int64_t>(scenes.track_id_of(subject.scene, subject.row));
  std::memcpy(head.host_id, scenes.scene_host[subject.scene].data(), host_id_bytes);

  // Velocities are plain differences, also into and out of the zeros of absent poses, as in l5kit. Scenarios
  // have many gaps and no l5kit to agree with, so theirs stay zero there.
  const bool zero_at_gaps = scenes.scene_ego_track.has_value();
  const Trajectory future(record, layout.future);
  future.write_poses(view, agent_from_world, layout.future_steps, 1, config.future_step_size);
  const auto future_seconds = static_cast<float>(config.step_time * config.future_step_size);
  for (int i = 0; i < 2 * layout.future_steps; ++i) {
    if (zero_at_gaps && (future.availabilities[i / 2] == 0 || (i >= 2 && future.availabilities[i / 2 - 1] == 0)))
      continue;
    future.velocities[i] = (future.positions[i] - (i < 2 ? 0 : future.positions[i - 2])) / future_seconds;
  }
  const Trajectory history(record, layout.history);
  history.write_poses(view, agent_from_world, layout.history_steps + 1, 0, -config.history_step_size);
  const auto history_seconds = static_cast<float>(config.step_time * config.history_step_size);
  for (int i = 0; i < 2 * layout.history_steps; ++i) {
    if (zero_at_gaps && (history.availabilities[i / 2] == 0 || history.availabilities[i / 2 + 1] == 0)) continue;
    history.velocities[i] = (history.positions[i] - history.positions[i + 2]) / history_seconds;
  }
  if (change.moves) {
    future.follow(change, layout.future_steps, layout.future_steps);
    history.follow(change, layout.history_steps + 1, layout.history_steps);
  }
  if (const float* now = history.velocities; layout.history_steps > 0) {
    head.curr_speed = std::sqrt(now[0] * now[0] + now[1] * now[1]);
  }
}

}  // namespace rasterfeed
