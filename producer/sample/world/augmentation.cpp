#include "producer/sample/world/augmentation.h"

#include <numbers>

#include "common/base/random.h"

namespace rasterfeed {
namespace {

/// Each effect has its own random number, so turning one on leaves the others as they were.
enum Effect : std::uint64_t { mirror, rotate, shift_x, shift_y, enlarge, forget, remembered, first_track };

}  // namespace

SampleAugmentation::SampleAugmentation(const Augmentation& augment, const Config& config, std::uint64_t random_key)
    : drop_chance_(augment.drop_agents), key_(random_key) {
  if (augment == Augmentation{}) return;
  const auto either_way = [this](Effect effect) { return 2 * uniform(key_, effect) - 1; };
  mirrored = uniform(key_, mirror) < augment.mirror;
  turn = either_way(rotate) * augment.rotate * (std::numbers::pi / 180);
  scale = std::pow(1 + augment.scale, either_way(enlarge));
  shift = {either_way(shift_x) * augment.shift, either_way(shift_y) * augment.shift};
  moves = mirrored || turn != 0 || scale != 1 || shift != Point{};
  if (uniform(key_, forget) < augment.drop_history) {
    const double share = share_remembered.emplace(uniform(key_, remembered));
    frames_remembered = static_cast<std::uint64_t>(share * config.history_num_frames) * config.history_step_size;
  }
}

double SampleAugmentation::chance_for(std::uint32_t track) const {
  return uniform(key_, first_track + std::uint64_t{track});
}

Matrix<3> SampleAugmentation::matrix() const {
  const double cosine = scale * std::cos(turn);
  const double sine = scale * std::sin(turn);
  const double side = mirrored ? -1 : 1;
  return {{{cosine, -sine * side, shift.x}, {sine, cosine * side, shift.y}, {0, 0, 1}}};
}

}  // namespace rasterfeed
