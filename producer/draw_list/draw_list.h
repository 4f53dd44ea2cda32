#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "common/raster/shapes.h"
#include "common/sample/tiles.h"

/// What the cpu and gl renderers draw. All floating point comes before a draw list, and all pixels after it.
/// docs/formats.md says what each path does to a pixel.
namespace rasterfeed {

inline constexpr std::int32_t most_coordinate = 1 << 30;  ///< In subpixels, either way from the origin.
inline constexpr std::uint32_t most_path_points = 4096;
inline constexpr std::size_t most_list_points = 1 << 23;

/// The error for a sample that would pass `most_list_points`.
[[noreturn]] void refuse_too_many_points();

/// The pixels that a path may change, ends included.
struct PixelBox {
  std::int32_t left, top, right, bottom;
};

inline PixelBox merged(const PixelBox& a, const PixelBox& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right), std::max(a.bottom, b.bottom)};
}

/// Strokes between consecutive points. A closed outline has its last point in front as well.
struct Path {
  std::uint32_t first_point;
  std::uint32_t points;
  Colour colour;
  std::uint32_t fill;  ///< 0 for a line. Neighbours with the same other number are one even-odd fill.
  PixelBox box;        ///< Within the image.
};
static_assert(sizeof(Path) == 32, "the shader reads this layout");

/// One or three channels that are drawn together.
struct Layer {
  std::uint32_t first_path;
  std::uint32_t end_path;
  Colour background;
  std::uint16_t first_channel;
  std::uint16_t channels;

  /// This background marks a *ready* layer: finished pixels, and no paths. `first_path` is then its ready_bytes()
  /// offset.
  static constexpr Colour ready = 0xff000000;
};
static_assert(sizeof(Layer) == 16, "the shader reads this layout");

/// A list reuses its memory from sample to sample.
class DrawList {
 public:
  /// Vector code may read and write this many values past the last point.
  static constexpr std::size_t padding = 32;

  void reset(int width, int height);
  void begin_layer(int channels, Colour background);

  /// A layer that the caller fills with bytes: by channel, ready_rows() rows of ready_pitch().
  std::uint8_t* add_ready_layer(int channels);
  int ready_pitch() const { return blocks_in(width_) * block_side; }
  int ready_rows() const { return blocks_in(height_) * block_side; }
  std::span<const std::uint8_t> ready_bytes() const { return std::span(ready_).first(ready_size_); }

  /// Room for `count` points, which the caller writes through x() and y(). Returns the first one's index.
  std::uint32_t add_points(std::size_t count) {
    if (point_count_ + count + padding > x_.size()) grow(count);
    return std::exchange(point_count_, point_count_ + count);
  }

  /// Paths that cannot touch the image are left out.
  void add_path(std::uint32_t first_point, std::uint32_t points, Colour colour, std::uint32_t fill, PixelBox box) {
    if (points > most_path_points) refuse_path(points);
    box = {std::max(box.left, 0), std::max(box.top, 0), std::min(box.right, width_ - 1),
           std::min(box.bottom, height_ - 1)};
    if (box.left > box.right || box.top > box.bottom || points < 2) return;
    paths_.emplace_back() = {first_point, points, colour, fill, box};
    ++layers_.back().end_path;
  }
  void add_path(std::uint32_t first_point, std::uint32_t points, Colour colour, std::uint32_t fill) {
    add_path(first_point, points, colour, fill, box_of(first_point, points));
  }
  std::uint32_t new_fill() { return ++fills_; }
  std::uint32_t latest_fill() const { return fills_; }

  /// The pixels that strokes between points within these subpixel limits may change.
  static PixelBox box_around(std::int32_t min_x, std::int32_t min_y, std::int32_t max_x, std::int32_t max_y) {
    constexpr int spread = 3;  // A fill's rounding, the step past a stroke's end, and its width.
    return {(min_x >> subpixel_bits) - spread, (min_y >> subpixel_bits) - spread, (max_x >> subpixel_bits) + spread,
            (max_y >> subpixel_bits) + spread};
  }

  int width() const { return width_; }
  int height() const { return height_; }
  std::int32_t* x() { return x_.data(); }
  std::int32_t* y() { return y_.data(); }
  const std::int32_t* x() const { return x_.data(); }
  const std::int32_t* y() const { return y_.data(); }
  std::uint32_t point_count() const { return point_count_; }
  std::span<const Path> paths() const { return paths_; }
  std::span<const Layer> layers() const { return layers_; }

 private:
  [[noreturn]] static void refuse_path(std::uint32_t points);
  void grow(std::size_t count);
  PixelBox box_of(std::uint32_t first_point, std::uint32_t points) const;

  int width_ = 0;
  int height_ = 0;
  std::uint32_t point_count_ = 0;
  std::uint32_t fills_ = 0;
  std::vector<std::int32_t> x_, y_;
  std::vector<Path> paths_;
  std::vector<Layer> layers_;
  std::vector<std::uint8_t> ready_;
  std::size_t ready_size_ = 0;
};

}  // namespace rasterfeed
