#pragma once

#include <array>
#include <cmath>
#include <cstring>

#include "producer/sample/world/view.h"

namespace rasterfeed::mtr {

/// MTR rounds world coordinates to float32 before it subtracts them, and so do we. That costs millimetres in Waymo's
/// coordinates, but decimetres in UTM's. So where coordinates are large, we round relative to this nearby origin.
inline Point rounding_origin(Point near) {
  constexpr double most_metres = 1 << 17;
  return std::max(std::abs(near.x), std::abs(near.y)) < most_metres ? Point{} : near;
}

/// Four floats that one instruction works on.
using FourFloats = float __attribute__((vector_size(16)));

inline FourFloats load_four(const float* from) {
  FourFloats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

/// Transforms rounded world coordinates into the centre object's frame, and applies the augmentation.
class CentreFrame {
 public:
  CentreFrame(const View& view, Point origin)
      : x_(static_cast<float>(view.subject.state.position.x - origin.x)),
        y_(static_cast<float>(view.subject.state.position.y - origin.y)),
        z_(static_cast<float>(view.world.z_of(view.subject.find_in(view.world, view.subject.frame).value()))),
        heading_(static_cast<float>(view.subject.state.yaw)),
        side_(view.augmentation.mirrored ? -1 : 1),
        turn_(static_cast<float>(view.augmentation.turn)),
        scale_(static_cast<float>(view.augmentation.scale)),
        shift_{static_cast<float>(view.augmentation.shift.x), static_cast<float>(view.augmentation.shift.y)} {
    const float angle = turn_ - side_ * heading_;
    rotation_ = {std::cos(angle), -std::sin(angle) * side_, std::sin(angle), std::cos(angle) * side_};
  }

  using Pair = std::array<float, 2>;

  // Each of these four takes floats, or vectors of them.
  template <typename Value>
  std::array<Value, 2> direction(Value x, Value y) const {
    return {rotation_[0] * x + rotation_[1] * y, rotation_[2] * x + rotation_[3] * y};
  }
  template <typename Value>
  std::array<Value, 2> velocity(Value x, Value y) const {
    return direction(scale_ * x, scale_ * y);
  }
  template <typename Value>
  std::array<Value, 2> position(Value x, Value y) const {
    const auto [ahead, left] = velocity(x - x_, y - y_);
    return {ahead + shift_[0], left + shift_[1]};
  }
  /// The height is 0 unless both the point and the centre object have a z.
  template <typename Value>
  Value height(Value z) const {
    const Value above = (z - z_) * scale_;
    return above >= -INFINITY ? above : Value{};
  }

  float heading(float yaw) const { return side_ * (yaw - heading_) + turn_; }
  float length(float metres) const { return metres * scale_; }

  /// The point that lies so far ahead of the centre object and to its left, in rounded world coordinates.
  Pair world_point(float ahead, float left) const {
    const float cosine = std::cos(heading_);
    const float sine = std::sin(heading_);
    return {x_ + (ahead * cosine - side_ * left * sine), y_ + (ahead * sine + side_ * left * cosine)};
  }

 private:
  float x_, y_, z_, heading_;
  float side_, turn_, scale_;
  Pair shift_;
  std::array<float, 4> rotation_{};
};

}  // namespace rasterfeed::mtr
