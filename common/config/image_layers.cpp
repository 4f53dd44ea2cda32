#include "common/config/image_layers.h"

#include <algorithm>
#include <numeric>

#include "common/config/config.h"
#include "common/config/paints.h"

namespace rasterfeed {
namespace {

/// The history steps that have box channels, in channel order.
std::vector<int> box_steps(const Config& config) {
  if (!draws_boxes(config)) return {};
  if (!config.history_box_frames.empty()) return config.history_box_frames;
  std::vector<int> steps(config.history_num_frames + 1);
  std::iota(steps.begin(), steps.end(), 0);
  return steps;
}

}  // namespace

Role role_of(const RasterLayer& layer) {
  const auto is_future = [](const Paint& paint) { return paint.element.ends_with(".future"); };
  if (std::ranges::any_of(layer.paints, is_future)) return Role::target;
  const std::string_view route = element_names[static_cast<std::size_t>(Element::route)];
  return std::ranges::count(layer.paints, route, &Paint::element) > 0 ? Role::goal : Role::input;
}

int layer_channels(const Config& config, Role role) {
  int channels = 0;
  for (const RasterLayer& layer : config.layers) channels += role_of(layer) == role ? layer.channels : 0;
  return channels;
}

std::vector<ImageLayer> image_layers(const Config& config) {
  if (!has_raster(config)) return {};
  std::vector<ImageLayer> layers;
  const auto add = [&layers](LayerKind kind, int channels) -> ImageLayer& {
    const int first_channel = layers.empty() ? 0 : layers.back().first_channel + layers.back().channels;
    return layers.emplace_back(ImageLayer{kind, first_channel, channels});
  };
  const std::vector<int> steps = box_steps(config);
  for (int group = 0; group < std::max<int>(std::ssize(config.box_classes), 1); ++group) {
    for (const int step : steps) {
      ImageLayer& layer = add(LayerKind::other_agents, 1);
      layer.step = step;
      layer.number = group;
    }
  }
  for (const int step : steps) add(LayerKind::subject, 1).step = step;
  if (draws_map(config) && config.layers.empty()) add(LayerKind::default_map, 3).background = {255, 255, 255};
  const auto add_configured = [&](Role role) {
    for (int number = 0; draws_map(config) && number < std::ssize(config.layers); ++number) {
      if (role_of(config.layers[number]) != role) continue;
      ImageLayer& layer = add(LayerKind::configured, config.layers[number].channels);
      layer.background = config.layers[number].background;
      layer.number = number;
    }
  };
  add_configured(Role::input);
  if (draws_satellite(config)) add(LayerKind::satellite, 3);
  if (config.map_type == MapType::stub_debug) add(LayerKind::blank, 3);
  add_configured(Role::goal);
  add_configured(Role::target);
  return layers;
}

ImageShape picture_shape(const Config& config) {
  ImageShape shape{.height = config.raster_size[1], .width = config.raster_size[0]};
  // l5kit's stub alone takes raster_size as height, then width.
  if (config.map_type == MapType::stub_debug) std::swap(shape.height, shape.width);
  for (const ImageLayer& layer : image_layers(config)) shape.channels += layer.channels;
  return shape;
}

ImageShape image_shape(const Config& config) {
  ImageShape shape = picture_shape(config);
  shape.channels -= layer_channels(config, Role::goal) + layer_channels(config, Role::target);
  return shape;
}

FramesSeen frames_in_image(const Config& config) {
  FramesSeen seen{.before = std::uint64_t{1} * config.history_num_frames * config.history_step_size};
  for (const std::vector<ResolvedPaint>& layer : resolve_layers(config)) {
    for (const ResolvedPaint& paint : layer) {
      if (!paint.shows_boxes()) continue;
      const std::int64_t farthest = paint.frames[0];
      if (paint.value == PaintValue::speed) seen.before = lookback_frames(config);
      seen.after = std::max<std::uint64_t>(seen.after, std::max<std::int64_t>(farthest, 0));
    }
  }
  return seen;
}

}  // namespace rasterfeed
