#pragma once

#include "common/config/config.h"
#include "producer/sample/world/augmentation.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed {

inline Matrix<3> pose_matrix(Point position, double cosine, double sine) {
  return {{{cosine, -sine, position.x}, {sine, cosine, position.y}, {0, 0, 1}}};
}

/// From the subject's own coordinates, in metres, to pixels.
Matrix<3> raster_from_local(const Config& config);

/// How far from the picture's centre l5kit looks for shapes of the map, in metres.
double half_diagonal(const Config& config);

/// How one sample looks at its World.
struct View {
  View(const World& world, const Config& config, Focus focus, const Augmentation& augment = {},
       std::uint64_t random_key = 0);

  /// How many frames before the subject's may be seen.
  std::uint64_t frames_before() const { return std::min(subject.frame, augmentation.frames_remembered); }
  /// The earliest frame that is searched for an agent's last pose, or for a lane's signal.
  std::uint64_t first_lookback_frame() const {
    return subject.frame - std::min(frames_before(), lookback_frames(config));
  }

  const World& world;
  const Config& config;
  Subject subject;
  SampleAugmentation augmentation;
  /// For an agent this is a little off the raster_from_world that a sample returns, as in l5kit.
  Matrix<3> picture_from_world{};
  Matrix<3> world_from_picture{};
  Point centre{};  ///< The picture's, in the world.
};

}  // namespace rasterfeed
