#include "producer/sample/fields/trajectory.h"

namespace rasterfeed {
void Trajectory::write_poses(const View& view, const Matrix<3>& agent_from_world, int count, int first_step,
                             std::int64_t stride) const {
  const World& world = view.world;
  const Agents& agents = world.scene().agents;
  const Subject& subject = view.subject;
  // Each frame's row lies in other cache lines, so all are asked for before any is used.
  static thread_local std::vector<std::optional<StateRef>> kept;
  kept.assign(count, std::nullopt);
  const std::span<std::optional<StateRef>> found(kept);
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
