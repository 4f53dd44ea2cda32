#pragma once

#include "producer/sample/world/view.h"

namespace rasterfeed {

/// The five arrays of a record that describe the subject's past, or its future. They start as zeros.
struct Trajectory {
  /// Pose i is that of `first_step + i` steps of `stride` frames from the subject's. Absent ones stay zero.
  void write_poses(const View& view, const Matrix<3>& agent_from_world, int count, int first_step,
                   std::int64_t stride) const;
  /// Moves what is written as the augmentation moves the scene.
  void follow(const SampleAugmentation& augmentation, int poses, int velocity_count) const;

  float* positions;
  float* yaws;
  float* velocities;
  float* availabilities;
  float* extents;
};

}  // namespace rasterfeed
