#pragma once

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
    yaw_offset_ = augmentation.turn - yaw_sign_ * origin.yaw;
    wraps_yaws_ = frame != Frame::world || augmentation.moves;
  }

  template <typename Real>
  void write_position(double x, double y, Real* to) const {
    to[0] = static_cast<Real>(apply(matrix_, 0, x - origin_.x, y - origin_.y));
    to[1] = static_cast<Real>(apply(matrix_, 1, x - origin_.x, y - origin_.y));
  }

  void write_velocity(Point velocity, float* to) const {
    to[0] = static_cast<float>(matrix_[0][0] * velocity.x + matrix_[0][1] * velocity.y);
    to[1] = static_cast<float>(matrix_[1][0] * velocity.x + matrix_[1][1] * velocity.y);
  }

  float yaw_of(double world_yaw) const {
    constexpr double turn = 2 * std::numbers::pi;
    const double yaw = yaw_sign_ * world_yaw + yaw_offset_;
    return static_cast<float>(wraps_yaws_ ? yaw - turn * static_cast<double>(std::lrint(yaw * (1 / turn))) : yaw);
  }

  Matrix<3> from_world() const { return product(matrix_, {{{1, 0, -origin_.x}, {0, 1, -origin_.y}, {0, 0, 1}}}); }

  double scale;
  bool is_mirrored;
  double z = NAN;  ///< The height of the frame's origin in the world, if it is known.

 private:
  Point origin_{};
  Matrix<3> matrix_{};
  double yaw_sign_, yaw_offset_;
  bool wraps_yaws_;
};

}  // namespace rasterfeed::scene
