#include "producer/shape_list/project.h"

#include "producer/shape_list/project_points.h"

// Without the instruction, fmaf is a slower call with the same result. Sanitizers cannot run clone resolvers.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define RASTERFEED_FMA_CLONES __attribute__((target_clones("fma", "default")))
#else
#define RASTERFEED_FMA_CLONES
#endif

namespace rasterfeed {
namespace {

/// An outline's points in the draw list, with its last point in front as well.
struct Projected {
  std::uint32_t first_point = 0;
  std::uint32_t points = 0;
  std::array<PixelBox, 2> halves = {};  ///< Of a lane's two boundaries. Other shapes have the whole in both.

  PixelBox box() const { return merged(halves[0], halves[1]); }
};

/// Adds the boxes as one fill. Returns the first that is out of range, if any.
RASTERFEED_FMA_CLONES const Box* add_boxes(std::span<const Box> boxes, const Projection projection, Colour colour,
                                           DrawList& list) {
  const std::uint32_t fill = list.new_fill();
  std::uint32_t first = list.add_points(5 * boxes.size());
  for (const Box& box : boxes) {
    const Turn turn = numpy_turn(box.yaw);
    std::array<double, 4> x{};
    std::array<double, 4> y{};
    for (int i = 0; i < 4; ++i) {
      const Corner corner = corner_of(box, turn, i, projection);
      x[i] = corner.x;
      y[i] = corner.y;
    }
    int within = 1;
    for (int i = 0; i < 4; ++i) within &= int{std::abs(x[i]) < most_coordinate} & int{std::abs(y[i]) < most_coordinate};
    if (within == 0) return &box;
    std::array<std::int32_t, 4> xs{};
    std::array<std::int32_t, 4> ys{};
    for (int i = 0; i < 4; ++i) {
      xs[i] = static_cast<std::int32_t>(x[i]);
      ys[i] = static_cast<std::int32_t>(y[i]);
    }
    list.x()[first] = xs[3];
    list.y()[first] = ys[3];
    std::ranges::copy(xs, list.x() + first + 1);
    std::ranges::copy(ys, list.y() + first + 1);
    const auto least = [](const auto& v) { return std::min(std::min(v[0], v[1]), std::min(v[2], v[3])); };
    const auto most = [](const auto& v) { return std::max(std::max(v[0], v[1]), std::max(v[2], v[3])); };
    list.add_path(first, 5, colour, fill, DrawList::box_around(least(xs), least(ys), most(xs), most(ys)));
    first += 5;
  }
  return nullptr;
}

/// Returns the first that is out of range, if any.
const Outline* project_outlines(const ShapeList& shapes, std::vector<Projected>& projected, DrawList& list) {
  const std::vector<Outline>& outlines = shapes.outlines;
  projected.resize(outlines.size());
  // Shapes lie far apart in the store. Prefetching all their starts at once overlaps the page-table walks.
  for (const Outline& outline : outlines) {
    __builtin_prefetch(outline.x, 0, 2);
    __builtin_prefetch(outline.y, 0, 2);
  }
  for (std::size_t i = 0; i < outlines.size(); ++i) {
    const Outline& later = outlines[std::min(i + 2, outlines.size() - 1)];
    for (std::size_t k = 0; k < later.points; k += 8) {
      __builtin_prefetch(later.x + k);
      __builtin_prefetch(later.y + k);
    }
    const Outline& outline = outlines[i];
    const std::uint32_t count = outline.points;
    projected[i].points = count + 1;
    projected[i].first_point = list.add_points(count + 1);
    std::int32_t* x = list.x() + projected[i].first_point;
    std::int32_t* y = list.y() + projected[i].first_point;
    if (!project_points(shapes.matrix, {outline.x, count}, {outline.y, count}, outline.is_lane ? count / 2 : 0, x + 1,
                        y + 1, projected[i].halves)) {
      return &outline;
    }
    x[0] = x[count];
    y[0] = y[count];
  }
  return nullptr;
}

void add_middle(const Projected& lane, Colour colour, DrawList& list) {
  const std::uint32_t half = lane.points / 2;
  const std::uint32_t first = list.add_points(half);
  for (std::int32_t* axis : {list.x(), list.y()}) {
    const std::int32_t* points = axis + lane.first_point;
    for (std::uint32_t i = 0; i < half; ++i) axis[first + i] = (points[1 + i] + points[lane.points - 1 - i]) >> 1;
  }
  list.add_path(first, half, colour, 0, lane.box());
}

void add_outline(const Shape& shape, const Projected& outline, DrawList& list) {
  const std::uint32_t first = outline.first_point;
  const std::uint32_t half = outline.points / 2;
  switch (shape.form) {
    case Form::area: return list.add_path(first, outline.points, shape.colour, list.new_fill(), outline.box());
    case Form::hole: return list.add_path(first, outline.points, shape.colour, list.latest_fill(), outline.box());
    case Form::outline: return list.add_path(first, outline.points, shape.colour, 0, outline.box());
    case Form::line: return list.add_path(first + 1, outline.points - 1, shape.colour, 0, outline.box());
    case Form::middle: return add_middle(outline, shape.colour, list);
    case Form::boundaries:
      list.add_path(first + 1, half, shape.colour, 0, outline.halves[0]);
      return list.add_path(first + 1 + half, half, shape.colour, 0, outline.halves[1]);
    case Form::boxes: return;
  }
}

}  // namespace

std::optional<OutOfRange> project(const ShapeList& shapes, DrawList& list) {
  list.reset(shapes.image.width, shapes.image.height);
  static thread_local std::vector<Projected> projected;
  if (const Outline* outline = project_outlines(shapes, projected, list)) return OutOfRange{.outline = outline};
  const Projection projection = shapes.projection();
  for (const ShapeLayer& layer : shapes.layers) {
    if (layer.image.kind == LayerKind::satellite) {
      add_satellite(shapes.satellite.value(), list);
      continue;
    }
    list.begin_layer(layer.image.channels, layer.background());
    for (const Shape& shape : shapes.shapes_of(layer)) {
      if (shape.form != Form::boxes) {
        add_outline(shape, projected[shape.first], list);
      } else if (const Box* box =
                     add_boxes({&shapes.boxes[shape.first], shape.count}, projection, shape.colour, list)) {
        return OutOfRange{.box = box};
      }
    }
  }
  return std::nullopt;
}

void add_satellite(const SatelliteCrop& crop, DrawList& list) {
  sample_satellite(crop, list.add_ready_layer(3), list.ready_pitch(),
                   std::ptrdiff_t{list.ready_pitch()} * list.ready_rows());
}

}  // namespace rasterfeed
