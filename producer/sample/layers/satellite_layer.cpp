#include "producer/sample/layers/satellite_layer.h"

#include <algorithm>
#include <numbers>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

constexpr double most_window_side = 16384;

/// OpenCV's linear scaling from `from` pixels to `to`, cropped to the middle `count`.
std::vector<Tap> scaling_taps(int from, int to, int count, int offset, bool along_x) {
  std::vector<Tap> taps;
  for (int i = (to - count) >> 1; std::ssize(taps) < count; ++i) {
    auto fraction = static_cast<float>((i + 0.5) * (1 / (static_cast<double>(to) / from)) - 0.5);
    const auto first = static_cast<int>(std::floor(fraction));
    fraction -= static_cast<float>(first);
    if (along_x && (first < 0 || first >= from - 1)) fraction = 0;
    taps.push_back(
        {{std::clamp(first, 0, from - 1) + offset, std::clamp(first + 1, 0, from - 1) + offset},
         {static_cast<int>(std::rint((1 - fraction) * 2048)), static_cast<int>(std::rint(fraction * 2048))}});
  }
  return taps;
}

/// In the world, from the picture's x axis back to the world's.
double angle_of(const View& view) {
  if (view.augmentation.moves) return -std::atan2(view.world_from_picture[1][0], view.world_from_picture[0][0]);
  if (view.subject.ego) return -view.subject.state.yaw;
  // l5kit takes an agent's yaw through degrees in float32.
  return (static_cast<float>(-view.subject.state.yaw) * 0x1.ca5dcp+5F) * (std::numbers::pi / 180);
}

}  // namespace

SatelliteLayer::SatelliteLayer(const SatelliteImage& satellite, const Config& config)
    : head_(satellite.photo_head[0]), upside_down_(!config.set_origin_to_bottom) {
  const auto metres_a_pixel = [this](int axis) {
    const auto& row = head_.pixel_from_world[axis];
    return 1 / std::sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
  };
  const auto [width, height] = config.raster_size;
  const int side = std::max(width, height);
  const double crop = std::rint(side * config.pixel_size / ((metres_a_pixel(0) + metres_a_pixel(1)) / 2));
  const double window = std::ceil(crop * std::numbers::sqrt2);
  if (!(crop >= 1 && window <= most_window_side)) {
    fail_input(
        "{}: a raster would need {} of its pixels a side, and 1 to {} are possible; change pixel_size or raster_size",
        satellite.folder.source(), window, most_window_side);
  }
  window_side_ = static_cast<int>(window);
  const int margin = (window_side_ - static_cast<int>(crop)) >> 1;
  column_taps_ = scaling_taps(static_cast<int>(crop), side, width, margin, true);
  row_taps_ = scaling_taps(static_cast<int>(crop), side, height, margin, false);
}

SatelliteCrop SatelliteLayer::crop(const View& view) const {
  const SatelliteImage& satellite = view.world.satellite();
  const double height = view.world.ego_pose(view.subject.frame).z;
  // An augmented sample that shows more ground reads a larger window.
  const int side = static_cast<int>(std::ceil(window_side_ / view.augmentation.scale));
  std::array<double, 2> first{};
  for (const int axis : {0, 1}) {
    const auto& row = head_.pixel_from_world[axis];
    first[axis] =
        std::trunc(((row[0] * view.centre.x + row[1] * view.centre.y) + row[2] * height) + row[3] - (side >> 1));
  }
  if (!(first[0] >= 0 && first[1] >= 0 && first[0] + side < static_cast<double>(head_.rows) &&
        first[1] + side < static_cast<double>(head_.columns))) {
    fail_input(
        "{}: frame {} of scene {} needs {} pixels a side from row {} and column {}, and the satellite image has {} "
        "rows and "
        "{} columns; leave the sample out, or lower raster_size or pixel_size",
        satellite.folder.source(), view.subject.frame, view.world.scene().number, side, first[0], first[1], head_.rows,
        head_.columns);
  }
  const std::uint64_t corner =
      static_cast<std::uint64_t>(first[0]) * head_.columns + static_cast<std::uint64_t>(first[1]);
  const double angle = angle_of(view);
  const double cosine = std::cos(angle) / view.augmentation.scale;
  const double sine = std::sin(angle) / view.augmentation.scale;
  const double middle = window_side_ / 2.0;
  return {.window = satellite.pixel.rows(corner, corner + (side - 1) * head_.columns + side).data(),
          .pitch = static_cast<std::ptrdiff_t>(head_.columns),
          .side = side,
          .cosine = cosine,
          .sine = sine,
          .origin = {side / 2.0 - cosine * middle + sine * middle, side / 2.0 - sine * middle - cosine * middle},
          .column_taps = column_taps_,
          .row_taps = row_taps_,
          .upside_down = upside_down_ != view.augmentation.mirrored};
}

}  // namespace rasterfeed
