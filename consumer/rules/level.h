#pragma once

#include <cstdint>
#include <optional>

#include "producer/sample/world/world.h"

namespace rasterfeed::rules {

/// Tells a bridge from the road below it, for one agent in one frame.
///
/// A policy moves agents only in the plane. So an agent's height is that of the nearest point of its own recorded path,
/// carried on along the road. Whatever cannot be told apart counts as the same level, as all
/// does in data without heights. Nothing is worked out until a rule has found something in the plane.
class Level {
 public:
  /// One of unknown height.
  Level() = default;
  /// `recording` must hold the frame, and outlive this object. Lyft's ego is `no_track`.
  Level(const World& recording, std::uint32_t track, std::uint64_t frame, Point position)
      : world_(&recording), track_(track), frame_(frame), position_(position) {}

  bool is_shared_with(const Level& other) const;
  /// Whether a drawn shape of the map is on this level, where it passes the agent.
  bool has_shape(std::uint32_t shape) const;

 private:
  /// Of the ground, in metres. The truth lies within `doubt` of `z`, which is NaN if it is not known.
  struct Height {
    double z = NAN;
    double doubt = 0;
  };
  struct Recorded {
    Point position{};
    double z = NAN;
  };

  std::optional<Recorded> recorded_in(std::uint64_t frame) const;
  const Recorded& nearest_recorded() const;
  Height on_road() const;

  const World* world_ = nullptr;
  std::uint32_t track_ = no_track;
  std::uint64_t frame_ = 0;
  Point position_{};
  mutable std::optional<Recorded> nearest_;
  mutable std::optional<Height> on_road_;
  mutable std::uint32_t shape_on_level_ = UINT32_MAX;  ///< The four corners of a box mostly ask about the same shape.
};

}  // namespace rasterfeed::rules
