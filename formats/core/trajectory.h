#pragma once

#include "producer/sample/world/view.h"

namespace rasterfeed {

/// `a - b`, wrapped into [-pi, pi) in float32, so that an angle near the seam falls on l5kit's side of it.
inline float wrapped_difference(float a, float b) {
  constexpr float pi = 3.14159265358979323846F;
  float turn = a - b + pi;
  if (!(turn >= 0 && turn < 2 * pi)) turn = std::fmod(turn, 2 * pi);
  if (turn < 0) turn += 2 * pi;
  return turn - pi;
}

inline float augmented_yaw(const SampleAugmentation& augmentation, float yaw) {
  return wrapped_difference(augmentation.mirrored ? -yaw : yaw, static_cast<float>(-augmentation.turn));
}

/// The five arrays of a record that describe the subject's past, or its future. They start as zeros.
struct Trajectory {
  /// Pose i is that of `first_step + i` steps of `stride` frames from the subject's. Absent ones stay zero.
  void write_poses(const View& view, const Matrix<3>& agent_from_world, int count, int first_step,
                   std::int64_t stride) const;
  /// These two need the poses. Velocity i is the one with which pose i was reached.
  void write_past_velocities(const View& view, const Matrix<3>& agent_from_world, int count) const;
  void write_future_velocities(const View& view, int count) const;
  /// Applies the augmentation to the values that have been written.
  void follow(const SampleAugmentation& augmentation, int poses, int velocity_count) const;

  float* positions;
  float* yaws;
  float* velocities;
  float* availabilities;
  float* extents;
};

}  // namespace rasterfeed
