#pragma once

#include "producer/sample/world/subject.h"

namespace rasterfeed {

/// One sample's augmentation. It moves the whole scene within the sample's own coordinates, so raster_from_agent stays
/// as it is, and picture and targets keep their relation.
class Change {
 public:
  Change() = default;
  Change(const Augmentation& augment, const Config& config, std::uint64_t random_key);

  bool drops(std::uint32_t track) const { return drop_chance_ > 0 && draw_for(track) < drop_chance_; }
  Matrix<3> matrix() const;

  bool moves = false;
  // In the order of their effect.
  bool mirrored = false;
  double turn = 0;
  double scale = 1;
  Point shift{};

  std::uint64_t frames_remembered = UINT64_MAX;

 private:
  double draw_for(std::uint32_t track) const;

  double drop_chance_ = 0;
  std::uint64_t key_ = 0;
};

/// What a sample shows, and how.
struct View {
  View(const Scenes& scenes, const SourceSpec& source, const Augmentation& augment, SampleRef sample);

  /// How many frames before the subject's may be seen.
  std::uint64_t frames_before() const {
    return std::min(subject.frame - subject.frames.begin, change.frames_remembered);
  }

  const Scenes& scenes;
  Subject subject;
  Change change;
  /// For an agent this is a little off the raster_from_world that a sample returns, as in l5kit.
  Matrix<3> picture_from_world;
  Matrix<3> world_from_picture;
  Point centre;  ///< The picture's, in the world.
};

}  // namespace rasterfeed
