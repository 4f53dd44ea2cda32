#include "producer/sample/world/view.h"

#include "common/raster/turn.h"

namespace rasterfeed {

Matrix<3> raster_from_local(const Config& config) {
  const double scale = 1 / config.pixel_size;
  const auto [width, height] = config.raster_size;
  const double x = config.ego_center[0] * width;
  const double y = config.ego_center[1] * height;
  if (config.set_origin_to_bottom) return {{{scale, 0, x}, {0, -scale, height - y}, {0, 0, 1}}};
  return {{{scale, 0, x}, {0, scale, y}, {0, 0, 1}}};
}

double half_diagonal(const Config& config) {
  const double width = config.raster_size[0] * config.pixel_size;
  const double height = config.raster_size[1] * config.pixel_size;
  return std::sqrt(width * width + height * height) / 2;
}

View::View(const World& world, const Config& config, Focus focus, const Augmentation& augment, std::uint64_t random_key)
    : world(world),
      config(config),
      subject(world, focus, config.filter_agents_threshold, config.has_whole_scenes),
      augmentation(augment, config, random_key) {
  const auto [position, yaw] = subject.state;
  const Turn turn = numpy_turn(static_cast<float>(yaw));
  const Matrix<3> local_from_world = inverse(subject.ego ? pose_matrix(position, std::cos(yaw), std::sin(yaw))
                                                         : pose_matrix(position, turn.cosine, turn.sine));
  picture_from_world =
      product(raster_from_local(config),
              augmentation.moves ? product(augmentation.matrix(), local_from_world) : local_from_world);
  world_from_picture = inverse(picture_from_world);
  const auto [width, height] = config.raster_size;
  centre = {apply(world_from_picture, 0, width * 0.5, height * 0.5),
            apply(world_from_picture, 1, width * 0.5, height * 0.5)};
}

}  // namespace rasterfeed
