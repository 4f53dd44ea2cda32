#include "formats/core/trajectory.h"

#include "producer/sample/world/motion.h"

namespace rasterfeed {

void Trajectory::write_poses(const View& view, const Matrix<3>& agent_from_world, int count, int first_step,
                             std::int64_t stride) const {
  const World& world = view.world;
  const Agents& agents = world.scene().agents;
  const Subject& subject = view.subject;
  // Each frame's row lies in different cache lines, so all are prefetched before any is used.
  static thread_local std::vector<std::optional<StateRef>> scratch;
  scratch.assign(count, std::nullopt);
  const std::span<std::optional<StateRef>> found(scratch);
  const auto frame_of = [&](int pose) { return subject.frame + (first_step + pose) * stride; };
  int seen = 0;
  // A frame before the first wraps round to a huge number.
  while (seen < count && frame_of(seen) >= subject.frame - view.frames_before() && frame_of(seen) < world.frames()) {
    if (!subject.ego) world.prefetch_tracks(frame_of(seen));
    ++seen;
  }
  for (int i = 0; i < seen; ++i) {
    found[i] = subject.find_in(world, frame_of(i));
    if (subject.ego || !found[i]) continue;
    __builtin_prefetch(&agents.centroids[found[i]->at]);
    __builtin_prefetch(&agents.extents[found[i]->at]);
    __builtin_prefetch(&agents.yaws[found[i]->at]);
  }
  for (int i = 0; i < count; ++i) {
    const std::optional<StateRef> ref = found[i];
    if (!ref) continue;
    // The ego's future may end early, as a scene's does. A hole in it is a fault of the recording.
    if (subject.ego && stride > 0 && i > 0 && !found[i - 1]) world.refuse({true, frame_of(i - 1)});
    const auto [position, yaw] = world.state(*ref);
    for (const int axis : {0, 1}) {
      positions[2 * i + axis] = static_cast<float>(apply(agent_from_world, axis, position.x, position.y));
      extents[2 * i + axis] = subject.ego ? static_cast<float>(subject.extent[axis]) : agents.extents[ref->at][axis];
    }
    yaws[i] = wrapped_difference(static_cast<float>(yaw), static_cast<float>(subject.state.yaw));
    availabilities[i] = 1;
    if (!std::isfinite(positions[2 * i] + positions[2 * i + 1] + yaws[i] + extents[2 * i] + extents[2 * i + 1])) {
      world.refuse(*ref);
    }
  }
}

void Trajectory::write_past_velocities(const View& view, const Matrix<3>& agent_from_world, int count) const {
  const std::uint64_t stride = view.config.history_step_size;
  if (view.world.conventions().follows_l5kit && stride == 1) {
    const auto seconds = static_cast<float>(view.config.step_time);
    for (int i = 0; i < 2 * count; ++i) velocities[i] = (positions[i] - positions[i + 2]) / seconds;
    return;
  }
  for (int i = 0; i < count; ++i) {
    if (availabilities[i] == 0) continue;
    const std::uint64_t frame = view.subject.frame - i * stride;
    if (availabilities[i + 1] != 0 && (i > 0 || !view.world.scene().unperturbed)) {
      const auto seconds = static_cast<float>(seconds_between(view.world, view.config, frame - stride, frame));
      for (const int at : {2 * i, 2 * i + 1}) velocities[at] = (positions[at] - positions[at + 2]) / seconds;
      continue;
    }
    const StateRef state = view.subject.find_in(view.world, frame).value();
    const Point velocity = velocity_since_last_pose(view, state, frame, stride).value_or(Point{});
    for (const int axis : {0, 1}) {
      velocities[2 * i + axis] =
          static_cast<float>(agent_from_world[axis][0] * velocity.x + agent_from_world[axis][1] * velocity.y);
    }
  }
}

void Trajectory::write_future_velocities(const View& view, int count) const {
  const std::uint64_t stride = view.config.future_step_size;
  if (view.world.conventions().follows_l5kit && stride == 1) {
    const auto seconds = static_cast<float>(view.config.step_time);
    for (int i = 0; i < 2 * count; ++i) velocities[i] = (positions[i] - (i < 2 ? 0 : positions[i - 2])) / seconds;
    return;
  }
  std::array<float, 2> last_position{};  // The present pose is the origin.
  std::uint64_t last_frame = view.subject.frame;
  for (int i = 0; i < count; ++i) {
    if (availabilities[i] == 0) continue;
    const std::uint64_t frame = view.subject.frame + (i + 1) * stride;
    const auto seconds = static_cast<float>(seconds_between(view.world, view.config, last_frame, frame));
    for (const int axis : {0, 1}) {
      velocities[2 * i + axis] = (positions[2 * i + axis] - last_position[axis]) / seconds;
      last_position[axis] = positions[2 * i + axis];
    }
    last_frame = frame;
  }
}

void Trajectory::follow(const SampleAugmentation& augmentation, int poses, int velocity_count) const {
  Matrix<3> matrix = augmentation.matrix();
  const auto move = [&matrix](float* point) {
    const double x = point[0];
    const double y = point[1];
    for (const int axis : {0, 1}) point[axis] = static_cast<float>(apply(matrix, axis, x, y));
  };
  for (int i = 0; i < poses; ++i) {
    if (availabilities[i] == 0) continue;
    move(positions + 2 * i);
    yaws[i] = augmented_yaw(augmentation, yaws[i]);
    for (const int axis : {0, 1}) extents[2 * i + axis] *= static_cast<float>(augmentation.scale);
  }
  matrix[0][2] = matrix[1][2] = 0;
  for (int i = 0; i < velocity_count; ++i) move(velocities + 2 * i);
}

}  // namespace rasterfeed
