#pragma once

#include <array>
#include <string>
#include <vector>

#include "rasterfeed/config.h"

/// How previews and `to_rgb` show a config's `layers` together in one picture.
namespace rasterfeed {

struct LayerLook {
  int number = 0;         ///< Its place in the config's `layers`.
  int first_channel = 0;  ///< In the picture, whose last channels are those of `goal_image` and `target_image`.
  int channels = 1;
  std::array<int, 3> background = {};
  /// A layer of one channel shows in this colour, as strongly as its value differs from its background.
  std::array<int, 3> tint = {};
  /// Whether the layer shows headings or values of present boxes. If so it goes on top, or l5kit's boxes would hide it.
  bool covers_boxes = false;
};

/// From the bottom of the picture to its top: areas, routes, other times, lines, boxes, and marks of heading.
std::vector<LayerLook> layer_looks(const Config& config);

/// Such as "car, bus", or "agents by speed".
std::string name_of(const RasterLayer& layer);
std::string name_of(const Paint& paint);

}  // namespace rasterfeed
