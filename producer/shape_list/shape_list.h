#pragma once

#include <optional>
#include <vector>

#include "common/base/matrix.h"
#include "common/config/image_layers.h"
#include "common/store/store.h"
#include "producer/draw_list/draw_list.h"
#include "producer/shape_list/made_points.h"
#include "producer/shape_list/satellite_sampling.h"

namespace rasterfeed {

constexpr Colour rgb(const std::array<int, 3>& colour) { return rgb(colour[0], colour[1], colour[2]); }

/// The points of one shape, in the world. They stay in the map's own arrays, unless a layer has worked them out.
struct Outline {
  static constexpr std::uint64_t not_stored = UINT64_MAX;

  const double* x;
  const double* y;
  const Bounds* bounds;
  std::uint64_t first_point;  ///< Their place among all points of the store, or `not_stored`.
  std::uint32_t points;
  bool is_lane;
};

struct Shape {
  Form form;
  Colour colour;
  std::uint32_t first;  ///< The first box, or the outline.
  std::uint32_t count;  ///< Only for boxes.
};

/// One or three channels, with their shapes in drawing order.
struct ShapeLayer {
  ImageLayer image;
  std::uint32_t first_shape;
  std::uint32_t end_shape;

  Colour background() const {
    const auto [red, green, blue] = image.background;
    return image.channels == 1 ? rgb(red, 0, 0) : rgb(red, green, blue);
  }
};

/// Where a shape of the map lies in the picture, at most, along one axis and in pixels.
struct PixelSpan {
  PixelSpan(const Matrix<3>& matrix, int axis, const Bounds& bounds)
      : middle(apply(matrix, axis, (bounds.min_x + bounds.max_x) / 2, (bounds.min_y + bounds.max_y) / 2)),
        breadth(std::abs(matrix[axis][0]) * (bounds.max_x - bounds.min_x) +
                std::abs(matrix[axis][1]) * (bounds.max_y - bounds.min_y)) {}

  double middle;
  double breadth;
};

inline bool misses_image(const Matrix<3>& matrix, ImageShape image, const Bounds& bounds) {
  const auto misses = [&](int axis, double size) {
    const PixelSpan span(matrix, axis, bounds);
    return std::abs(2 * span.middle - size) > size + span.breadth + 8;
  };
  return (int{misses(0, image.width)} | int{misses(1, image.height)}) != 0;
}

/// All that a sample's picture shows, still in world coordinates. The layers that fill the list decide what is drawn,
/// for all renderers alike, and its readers only do arithmetic. The list reuses its memory from sample to sample.
struct ShapeList {
  void reset(ImageShape shape, const Matrix<3>& picture_from_world) {
    image = shape;
    matrix = picture_from_world;
    layers.clear();
    shapes.clear();
    outlines.clear();
    made_points.clear();
    box_count = 0;
    satellite.reset();
  }

  void begin_layer(const ImageLayer& layer) {
    const auto first = static_cast<std::uint32_t>(shapes.size());
    layers.push_back({layer, first, first});
  }
  void add(Form form, Colour colour, std::uint32_t first, std::uint32_t count = 1) {
    // Member by member, because a struct that is put together first and then copied stalls the processor.
    Shape& shape = shapes.emplace_back();
    shape.form = form;
    shape.colour = colour;
    shape.first = first;
    shape.count = count;
    ++layers.back().end_shape;
  }

  /// Copies points that the map does not have. Returns the outline's number.
  std::uint32_t make_outline(std::span<const Point> points, bool is_lane) {
    const auto [x, y, bounds] = made_points.keep(points);
    outlines.push_back({x, y, bounds, Outline::not_stored, static_cast<std::uint32_t>(points.size()), is_lane});
    return outlines.size() - 1;
  }

  /// Adds one shape of such points, unless it misses the image.
  void add_made(Form form, Colour colour, std::span<const Point> points, bool is_lane) {
    const std::uint32_t outline = make_outline(points, is_lane);
    if (misses(*outlines[outline].bounds)) return outlines.pop_back();
    add(form, colour, outline);
  }

  std::span<const Shape> shapes_of(const ShapeLayer& layer) const {
    return std::span(shapes).subspan(layer.first_shape, layer.end_shape - layer.first_shape);
  }

  /// The place after the last box, with room for `count`. The caller then raises `box_count`.
  Box* room_for_boxes(std::size_t count) {
    if (box_count + count > boxes.size()) boxes.resize(2 * (box_count + count));
    return boxes.data() + box_count;
  }

  bool misses(const Bounds& bounds) const { return misses_image(matrix, image, bounds); }
  double pixels_a_metre() const { return std::sqrt(matrix[0][0] * matrix[0][0] + matrix[0][1] * matrix[0][1]); }

  Projection projection() const {
    Projection scaled{};
    for (const int axis : {0, 1}) {
      for (const int term : {0, 1, 2}) scaled.rows[axis][term] = matrix[axis][term] * (1 << subpixel_bits);
    }
    return scaled;
  }

  ImageShape image;
  Matrix<3> matrix{};  ///< From the world to pixels.
  std::vector<ShapeLayer> layers;
  std::vector<Shape> shapes;
  std::vector<Outline> outlines;  ///< Several shapes may draw the same one.
  MadePoints made_points;
  std::vector<Box> boxes;
  std::uint32_t box_count = 0;
  std::optional<SatelliteCrop> satellite;
};

}  // namespace rasterfeed
