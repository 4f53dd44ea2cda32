#pragma once

#include <optional>
#include <vector>

#include "common/base/matrix.h"
#include "common/config/image_layers.h"
#include "common/store/store.h"
#include "producer/draw_list/draw_list.h"
#include "producer/shape_list/photo_sampling.h"

namespace rasterfeed {

/// The points of one shape of the map, in the world. They stay in the map's own arrays.
struct Outline {
  const double* x;
  const double* y;
  const Bounds* bounds;
  std::uint64_t first_point;  ///< Their place among all points of the store.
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

/// All that a sample's picture shows, still in world coordinates. The code above it decides who and what is drawn, once
/// for every renderer, and the code below it only does arithmetic. It keeps its memory from sample to sample.
struct ShapeList {
  void reset(ImageShape shape, const Matrix<3>& picture_from_world) {
    image = shape;
    matrix = picture_from_world;
    layers.clear();
    shapes.clear();
    outlines.clear();
    box_count = 0;
    photo.reset();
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

  std::span<const Shape> shapes_of(const ShapeLayer& layer) const {
    return std::span(shapes).subspan(layer.first_shape, layer.end_shape - layer.first_shape);
  }

  /// The place after the last box, with room for `count`. The caller then raises `box_count`.
  Box* room_for_boxes(std::size_t count) {
    if (box_count + count > boxes.size()) boxes.resize(2 * (box_count + count));
    return boxes.data() + box_count;
  }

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
  std::vector<Outline> outlines;  ///< Each is here once, however many shapes draw it.
  std::vector<Box> boxes;
  std::uint32_t box_count = 0;
  std::optional<PhotoCrop> photo;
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

}  // namespace rasterfeed
