#include "producer/sample/world/view.h"

#include <numbers>

#include "common/base/random.h"
#include "producer/sample/world/numpy_math.h"

namespace rasterfeed {
namespace {

/// Each change has its own draws, so turning one on leaves the others as they were.
enum Draw : std::uint64_t { mirror, rotate, shift_x, shift_y, enlarge, forget, remembered, first_track };

}  // namespace

Change::Change(const Augmentation& augment, const Config& config, std::uint64_t random_key)
    : drop_chance_(augment.drop_agents), key_(random_key) {
  const auto either_way = [this](Draw draw) { return 2 * uniform(key_, draw) - 1; };
  mirrored = uniform(key_, mirror) < augment.mirror;
  turn = either_way(rotate) * augment.rotate * (std::numbers::pi / 180);
  scale = std::pow(1 + augment.scale, either_way(enlarge));
  shift = {either_way(shift_x) * augment.shift, either_way(shift_y) * augment.shift};
  moves = mirrored || turn != 0 || scale != 1 || shift != Point{};
  if (uniform(key_, forget) < augment.drop_history) {
    frames_remembered =
        static_cast<std::uint64_t>(uniform(key_, remembered) * config.history_num_frames) * config.history_step_size;
  }
}

double Change::draw_for(std::uint32_t track) const { return uniform(key_, first_track + std::uint64_t{track}); }

Matrix<3> Change::matrix() const {
  const double cosine = scale * std::cos(turn);
  const double sine = scale * std::sin(turn);
  const double side = mirrored ? -1 : 1;
  return {{{cosine, -sine * side, shift.x}, {sine, cosine * side, shift.y}, {0, 0, 1}}};
}

View::View(const Scenes& scenes, const SourceSpec& source, const Augmentation& augment, SampleRef sample)
    : scenes(scenes),
      subject(find_subject(scenes, source, sample)),
      change(augment == Augmentation{} ? Change() : Change(augment, source.config, sample.random_key)) {
  const Turn turn = numpy_turn(static_cast<float>(subject.yaw));
  const Matrix<3> local_from_world =
      inverse(subject.ego ? pose_matrix(subject.position, std::cos(subject.yaw), std::sin(subject.yaw))
                          : pose_matrix(subject.position, turn.cosine, turn.sine));
  picture_from_world = product(raster_from_local(source.config),
                               change.moves ? product(change.matrix(), local_from_world) : local_from_world);
  world_from_picture = inverse(picture_from_world);
  const auto [width, height] = source.config.raster_size;
  centre = {apply(world_from_picture, 0, width * 0.5, height * 0.5),
            apply(world_from_picture, 1, width * 0.5, height * 0.5)};
}

}  // namespace rasterfeed
