#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "rasterfeed/config.h"
#include "rasterfeed/role.h"

namespace rasterfeed {

struct ImageShape {
  int channels = 0;
  int height = 0;
  int width = 0;

  std::size_t values() const { return std::size_t{1} * channels * height * width; }
  bool operator==(const ImageShape&) const = default;
};

enum class LayerKind {
  other_agents,  ///< The boxes of one group of classes at one history step.
  subject,       ///< The subject's box at one history step.
  default_map,   ///< l5kit's semantic map.
  configured,    ///< One of the config's `layers`.
  satellite,
  blank,
};

/// One or three neighbouring channels of the picture, which are drawn together.
struct ImageLayer {
  LayerKind kind;
  int first_channel;
  int channels;
  std::array<int, 3> background = {};
  int step = 0;    ///< For boxes, the history step.
  int number = 0;  ///< For other agents, the place in `box_classes`. For a configured layer, the place in `layers`.

  bool shows_boxes() const { return kind == LayerKind::other_agents || kind == LayerKind::subject; }
  bool operator==(const ImageLayer&) const = default;
};

/// A layer that shows the future is a target, and shows nothing else. One that shows a route is a goal.
Role role_of(const RasterLayer& layer);

/// What each channel of the *picture* shows. This is the only place that decides their order. Renderers draw the
/// picture as one. A batch divides it by role: the inputs come first and are `image`, the goals are `goal_image`, and
/// the targets come last and are `target_image`.
std::vector<ImageLayer> image_layers(const Config& config);

ImageShape picture_shape(const Config& config);
/// That of the key `image`.
ImageShape image_shape(const Config& config);
/// The number of channels of the config's `layers` that have this role.
int layer_channels(const Config& config, Role role);

/// Counts of frames on either side of a sample's own.
struct FramesSeen {
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

/// The frames whose agents the image needs. A World must hold them, as far as its scene has them.
FramesSeen frames_in_image(const Config& config);

}  // namespace rasterfeed
