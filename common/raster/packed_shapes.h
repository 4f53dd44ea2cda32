#pragma once

#include <cstddef>

#include "common/raster/shapes.h"

/// A sample's shape list as it lies in a slot, for the CUDA kernels to draw.
///
/// An *edge* is the line between two neighbouring points of a shape. A sample's edges are numbered in drawing order.
/// They are cut into *stages*, such that within a stage all insides of fills may be painted before any stroke. Channels
/// that the producer has drawn itself come as tiles: the satellite image, or a sample that the kernels cannot take.
namespace rasterfeed {

/// The kernels' limits. Within them, the kernels' arithmetic fits 32 bits.
inline constexpr int most_packed_pixels = 8191;  ///< From the image's origin, either way.
inline constexpr std::uint32_t most_packed_edges = (1 << 20) - 1;
inline constexpr std::uint32_t most_packed_shapes = 1 << 16;
inline constexpr std::uint32_t most_packed_points = (1 << 12) - 1;  ///< Of one shape.

/// Edges are set up in blocks of this many.
inline constexpr std::uint32_t edges_a_block = 256;

RASTERFEED_PORTABLE std::uint32_t blocks_for(std::uint32_t edges) {
  return (edges + edges_a_block - 1) / edges_a_block;
}

struct alignas(16) PackedShape {
  std::uint32_t first_edge : 20;
  std::uint32_t points : 12;
  /// An index into the boxes, into the resident map's points, or into the sample's own points.
  std::uint32_t first;
  std::uint32_t colour : 24;
  std::uint32_t form : 4;
  std::uint32_t has_three_channels : 1;
  std::uint32_t is_resident : 1;
  std::uint16_t first_channel;
  std::uint16_t right;  ///< No pixel of an area lies farther right.
};
static_assert(sizeof(PackedShape) == 16);

/// A channel whose background is not 0.
struct PackedBackground {
  std::uint16_t channel;
  std::uint16_t value;
};

/// Replaces a sample's directory in the slot. Each `_at` is an offset in bytes from the slot's start.
struct alignas(64) PackedSample {
  Projection projection;
  std::uint32_t edges;
  std::uint32_t shapes_at;
  std::uint32_t block_shapes_at;  ///< As uint16: the shape of each block's first edge, and then the last shape.
  std::uint32_t boxes_at;
  std::uint32_t points_at;              ///< Doubles: for each outline its x, and then its y.
  std::uint32_t stage_ends_at, stages;  ///< For each stage, the number of the first edge after it.
  std::uint32_t backgrounds_at, backgrounds;
  std::uint32_t directory_at;  ///< Has entries for all channels, but only channels that come as tiles are filled in.
  std::uint16_t first_ready_channel, end_ready_channel;
  std::uint32_t drawn_on_cpu;  ///< The kernels could not take this sample.
};

/// The points of the maps that stay on the GPU, because many samples use them.
struct ResidentPoints {
  const double* x;
  const double* y;
};

template <typename T>
RASTERFEED_PORTABLE const T* in_slot(const std::byte* slot, std::uint32_t at) {
  return reinterpret_cast<const T*>(slot + at);
}

RASTERFEED_PORTABLE bool is_fill(Form form) { return form == Form::boxes || form == Form::area || form == Form::hole; }

/// `count` is the number of boxes, or of points.
RASTERFEED_PORTABLE std::uint32_t edges_of(Form form, std::uint32_t count) {
  const std::uint32_t half_line = count < 2 ? 0 : count / 2 - 1;
  switch (form) {
    case Form::boxes: return 4 * count;
    case Form::line: return count == 0 ? 0 : count - 1;
    case Form::boundaries: return 2 * half_line;
    case Form::middle: return half_line;
    default: return count;
  }
}

struct Subpixel {
  std::int32_t x, y;
};

struct Edge {
  Subpixel from, to;           ///< For a fill, the ends are rounded to whole rows.
  int right;                   ///< No pixel inside its polygon lies farther right.
  std::uint32_t shape_number;  ///< For a hole, that of its area.
  PackedShape shape;
};

/// The producer packs no point beyond the limit. Clamping here too ensures that no data can make a kernel fault.
RASTERFEED_PORTABLE Subpixel truncated(double x, double y) {
  constexpr int limit = most_packed_pixels << subpixel_bits;
#ifdef __CUDA_ARCH__
  return {max(min(__double2int_rz(x), limit), -limit), max(min(__double2int_rz(y), limit), -limit)};
#else
  const auto within = [](double value) { return static_cast<int>(std::fmax(std::fmin(value, limit), -limit)); };
  return {within(x), within(y)};
#endif
}

RASTERFEED_PORTABLE void find_box_edge(const Box& box, const Projection& projection, int side, Edge& edge) {
  const Turn turn = numpy_turn_within_limits(box.yaw);
  edge.right = -1;
  for (int corner = 0; corner < 4; ++corner) {
    const Corner exact = corner_of(box, turn, corner, projection);
    const Subpixel point = truncated(exact.x, exact.y);
    if (corner == (side + 3) % 4) edge.from = point;
    if (corner == side) edge.to = point;
    if (point.x >> subpixel_bits > edge.right) edge.right = point.x >> subpixel_bits;
  }
}

RASTERFEED_PORTABLE void find_outline_edge(const double* x, const double* y, const Projection& projection, int number,
                                           Edge& edge) {
  const auto form = static_cast<Form>(edge.shape.form);
  const int points = edge.shape.points;
  int from = number;
  if (form == Form::area || form == Form::hole || form == Form::outline) from = number - 1;
  if (form == Form::boundaries && number >= points / 2 - 1) from = number + 1;
  const auto projected = [&](int i) {
    return truncated(projection.subpixels(0, x[i], y[i]), projection.subpixels(1, x[i], y[i]));
  };
  edge.from = projected(from < 0 ? points - 1 : from);
  edge.to = projected(from + 1);
  edge.right = edge.shape.right;
  if (form != Form::middle) return;
  const auto halfway = [](Subpixel a, Subpixel b) { return Subpixel{(a.x + b.x) >> 1, (a.y + b.y) >> 1}; };
  edge.from = halfway(edge.from, projected(points - 1 - from));
  edge.to = halfway(edge.to, projected(points - 2 - from));
}

/// Computes one edge of a sample. It depends on no other edge, so each edge can have a thread of its own.
RASTERFEED_PORTABLE Edge find_edge(const std::byte* slot, const PackedSample& sample, ResidentPoints resident,
                                   std::uint32_t number) {
  const auto* shapes = in_slot<PackedShape>(slot, sample.shapes_at);
  const std::uint16_t* in_block = in_slot<std::uint16_t>(slot, sample.block_shapes_at) + number / edges_a_block;
  std::uint32_t found = in_block[0];
  for (std::uint32_t count = in_block[1] - found + 1; count > 1; count -= count / 2) {
    if (shapes[found + count / 2].first_edge <= number) found += count / 2;
  }
  Edge edge{{}, {}, 0, found, shapes[found]};
  const PackedShape& shape = edge.shape;
  for (auto form = static_cast<Form>(shape.form); form == Form::hole && edge.shape_number > 0;) {
    form = static_cast<Form>(shapes[--edge.shape_number].form);
  }
  const auto own = static_cast<int>(number - shape.first_edge);
  if (static_cast<Form>(shape.form) == Form::boxes) {
    find_box_edge(in_slot<Box>(slot, sample.boxes_at)[shape.first + own / 4], sample.projection, own % 4, edge);
  } else {
    const double* x = (shape.is_resident != 0 ? resident.x : in_slot<double>(slot, sample.points_at)) + shape.first;
    const double* y = shape.is_resident != 0 ? resident.y + shape.first : x + shape.points;
    find_outline_edge(x, y, sample.projection, own, edge);
  }
  if (is_fill(static_cast<Form>(shape.form))) {
    constexpr int row = 1 << subpixel_bits;
    edge.from.y = (edge.from.y + row / 2) & -row;
    edge.to.y = (edge.to.y + row / 2) & -row;
  }
  return edge;
}

}  // namespace rasterfeed
