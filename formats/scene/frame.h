#pragma once

#include <bit>
#include <cstring>
#include <numbers>

#include "formats/scene/settings.h"

namespace rasterfeed::scene {

/// Takes values from the world frame to a sample's, and applies the sample's augmentation.
class SampleFrame {
 public:
  SampleFrame(const View& view, Frame frame) : scale(view.augmentation.scale), is_mirrored(view.augmentation.mirrored) {
    const SampleAugmentation& augmentation = view.augmentation;
    const World& world = view.world;
    const StateRef ego{true, view.subject.frame};
    State origin = view.subject.state;
    if (frame == Frame::ego && !view.subject.ego) {
      if (!world.has_ego_pose(ego.at)) {
        fail_input("{}: scene {} has no ego in frame {}; write subject or world in scene.frame", world.scene().name,
                   world.scene().number, ego.at);
      }
      origin = world.state(ego);
      if (!std::isfinite(origin.position.x + origin.position.y + origin.yaw)) world.refuse(ego);
      z = world.z_of(ego);
    } else if (frame == Frame::world) {
      // An augmentation turns the world about the subject. Without one, no arithmetic may change a value.
      origin = {augmentation.moves ? origin.position : Point{}, 0};
      z = 0;
    } else if (const std::optional<StateRef> subject = view.subject.find_in(world, ego.at)) {
      z = world.z_of(*subject);
    }
    origin_ = origin.position;
    const double cosine = std::cos(origin.yaw);
    const double sine = std::sin(origin.yaw);
    matrix_ = {{{cosine, sine, 0}, {-sine, cosine, 0}, {0, 0, 1}}};
    if (augmentation.moves) matrix_ = product(augmentation.matrix(), matrix_);
    if (frame == Frame::world) {
      matrix_[0][2] += origin_.x;
      matrix_[1][2] += origin_.y;
    }
    yaw_sign_ = is_mirrored ? -1 : 1;
    yaw_offset_ = static_cast<float>(augmentation.turn - yaw_sign_ * origin.yaw);
    turns_a_radian_ = frame != Frame::world || augmentation.moves ? std::numbers::inv_pi_v<float> / 2 : 0;
    const auto at = [this](int row, int column) { return static_cast<float>(matrix_[row][column]); };
    own_axis_ = FourFloats{at(0, 0), at(1, 1), at(0, 0), at(1, 1)};
    other_axis_ = FourFloats{at(0, 1), at(1, 0), at(0, 1), at(1, 0)};
    shift_ = FourFloats{at(0, 2), at(1, 2), 0, 0};
  }

  void write_position(double x, double y, double* to) const {
    to[0] = apply(matrix_, 0, x - origin_.x, y - origin_.y);
    to[1] = apply(matrix_, 1, x - origin_.x, y - origin_.y);
  }

  /// Once the origin is subtracted, float32 is as precise as the result can be, and twice as quick.
  void write_position(double x, double y, float* to) const {
    const auto ahead = static_cast<float>(x - origin_.x);
    const auto aside = static_cast<float>(y - origin_.y);
    to[0] = ahead * own_axis_[0] + aside * other_axis_[0] + shift_[0];
    to[1] = aside * own_axis_[1] + ahead * other_axis_[1] + shift_[1];
  }

  /// A position and a velocity turn alike, so one vector holds both.
  void write_motion(Point position, Velocity velocity, float* position_to, float* velocity_to) const {
    const FourFloats motion = {static_cast<float>(position.x - origin_.x), static_cast<float>(position.y - origin_.y),
                               velocity.x, velocity.y};
    const FourFloats turned =
        motion * own_axis_ + __builtin_shufflevector(motion, motion, 1, 0, 3, 2) * other_axis_ + shift_;
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(turned);
    std::memcpy(position_to, halves.data(), sizeof halves[0]);
    std::memcpy(velocity_to, &halves[1], sizeof halves[1]);
  }

  void write_motion(Point position, Velocity velocity, double* position_to, float* velocity_to) const {
    write_position(position.x, position.y, position_to);
    velocity_to[0] = static_cast<float>(matrix_[0][0] * velocity.x + matrix_[0][1] * velocity.y);
    velocity_to[1] = static_cast<float>(matrix_[1][0] * velocity.x + matrix_[1][1] * velocity.y);
  }

  float yaw_of(double world_yaw) const {
    // Adding and subtracting this rounds to a whole number, which the oldest x86-64 has no instruction for.
    constexpr float rounder = 0x1.8p23F;
    const float yaw = static_cast<float>(world_yaw) * yaw_sign_ + yaw_offset_;
    return yaw - 2 * std::numbers::pi_v<float> * (yaw * turns_a_radian_ + rounder - rounder);
  }

  Matrix<3> from_world() const { return product(matrix_, {{{1, 0, -origin_.x}, {0, 1, -origin_.y}, {0, 0, 1}}}); }

  double scale;
  bool is_mirrored;
  double z = NAN;  ///< The height of the frame's origin in the world, if it is known.

 private:
  using FourFloats = float __attribute__((vector_size(16)));

  Point origin_{};
  Matrix<3> matrix_{};
  FourFloats own_axis_, other_axis_, shift_;  ///< The matrix again: its diagonal, the other two factors, and the shift.
  float yaw_sign_, yaw_offset_;
  float turns_a_radian_;  ///< With 0, yaws are not wrapped.
};

}  // namespace rasterfeed::scene
