#include "producer/sample/layers/map_painter.h"

#include <algorithm>

#include "producer/sample/layers/project_points.h"

namespace rasterfeed {
namespace {

/// Kept between samples, so that a sample allocates nothing.
template <typename Lists>
Lists& emptied() {
  static thread_local Lists lists;
  for (auto& list : lists) list.clear();
  return lists;
}

}  // namespace

MapPainter::MapPainter(const Maps& maps, const View& view, std::span<const std::uint64_t> active_faces, DrawList& list)
    : maps_(maps),
      matrix_(view.picture_from_world),
      active_faces_(active_faces),
      list_(list),
      outlines_(emptied<std::array<std::vector<Outline>, kinds>>()) {
  for (const std::uint64_t face : active_faces) maybe_active_[face % maybe_active_.size()] = true;
}

void MapPainter::take(Rows map, std::span<const std::uint32_t> shapes) {
  const auto shape_kinds = maps_.shape_kind.rows(map.begin, map.end);
  const auto bounds = maps_.shape_bounds.rows(map.begin, map.end);
  unsigned lights_seen = 0;
  for (const std::uint32_t shape : shapes) {
    const ShapeKind kind = shape_kinds[shape];
    const bool is_lane = kind == ShapeKind::lane || kind == ShapeKind::lane_centre;
    const FaceColour light = is_lane && !active_faces_.empty() ? light_of(map.begin + shape) : FaceColour::none;
    if (const unsigned bit = 1U << static_cast<unsigned>(light); (lights_seen & bit) == 0 && is_lane) {
      lights_seen |= bit;
      lights_[light_count_++] = light;
    }
    // Kinds that a later version adds are passed over, as its columns are.
    if (!is_off_image(bounds[shape]) && static_cast<std::size_t>(kind) < kinds) {
      outlines_[static_cast<std::size_t>(kind)].push_back({map.begin + shape, light});
    }
  }
}

void MapPainter::add(Element element, Colour colour) {
  const auto add_lines = [&](ShapeKind kind) {
    for (const Outline& line : projected(kind)) add_line(line, colour);
  };
  switch (element) {
    case Element::drivable_area: return add_areas(ShapeKind::drivable_area, colour);
    case Element::driveway: return add_areas(ShapeKind::driveway, colour);
    case Element::lane_area: return add_areas(ShapeKind::lane, colour);
    case Element::crosswalk_area: return add_areas(ShapeKind::crosswalk, colour);
    case Element::stop_sign: return add_areas(ShapeKind::stop_sign, colour);
    case Element::crosswalk: return add_outlines(ShapeKind::crosswalk, colour);
    case Element::speed_bump: return add_outlines(ShapeKind::speed_bump, colour);
    case Element::road_line: return add_lines(ShapeKind::road_line);
    case Element::road_edge: return add_lines(ShapeKind::road_edge);
    case Element::green_light: return add_lanes_with(FaceColour::green, colour, colour);
    case Element::yellow_light: return add_lanes_with(FaceColour::yellow, colour, colour);
    case Element::red_light: return add_lanes_with(FaceColour::red, colour, colour);
    case Element::lane_boundary:
      for (const Outline& lane : projected(ShapeKind::lane)) add_boundaries(lane, colour);
      return;
    case Element::lane_centre:
      for (const Outline& lane : projected(ShapeKind::lane)) add_middle(lane, colour);
      return add_lines(ShapeKind::lane_centre);
    default: fail(ErrorKind::internal, "the map has no {}", element_names[static_cast<std::size_t>(element)]);
  }
}

void MapPainter::add_lanes_with(FaceColour light, Colour boundary_colour, Colour centre_colour) {
  for (const Outline& lane : projected(ShapeKind::lane)) {
    if (lane.light == light) add_boundaries(lane, boundary_colour);
  }
  for (const Outline& line : projected(ShapeKind::lane_centre)) {
    if (line.light == light) add_line(line, centre_colour);
  }
}

void MapPainter::add_areas(ShapeKind kind, Colour colour) {
  for (const Outline& area : projected(kind))
    list_.add_path(area.first_point, area.points, colour, list_.new_fill(), area.box());
}

void MapPainter::add_outlines(ShapeKind kind, Colour colour) {
  for (const Outline& area : projected(kind)) list_.add_path(area.first_point, area.points, colour, 0, area.box());
}

void MapPainter::add_line(const Outline& line, Colour colour) {
  list_.add_path(line.first_point + 1, line.points - 1, colour, 0, line.box());
}

void MapPainter::add_boundaries(const Outline& lane, Colour colour) {
  const std::uint32_t half = lane.points / 2;
  list_.add_path(lane.first_point + 1, half, colour, 0, lane.halves[0]);
  list_.add_path(lane.first_point + 1 + half, half, colour, 0, lane.halves[1]);
}

void MapPainter::add_middle(const Outline& lane, Colour colour) {
  const std::uint32_t half = lane.points / 2;
  const std::uint32_t first = list_.add_points(half);
  for (std::int32_t* axis : {list_.x(), list_.y()}) {
    const std::int32_t* left = axis + lane.first_point + 1;
    const std::int32_t* right = axis + lane.first_point + lane.points - 1;
    for (std::uint32_t i = 0; i < half; ++i) axis[first + i] = (*left++ + *right--) >> 1;
  }
  list_.add_path(first, half, colour, 0, lane.box());
}

FaceColour MapPainter::light_of(std::uint64_t lane) const {
  FaceColour light = FaceColour::none;
  const Rows faces = maps_.shape_faces[lane];
  const auto ids = maps_.face_id.rows(faces.begin, faces.end);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!maybe_active_[ids[i] % maybe_active_.size()] || std::ranges::count(active_faces_, ids[i]) == 0) continue;
    const FaceColour colour = maps_.face_colour[faces.begin + i];
    if (colour == FaceColour::none || colour > FaceColour::red) {
      fail_input(
          "{}: the lane at ({:.0f}, {:.0f}) has an active face in traffic_controls that is not red, yellow or "
          "green; use the map that belongs to the scenes, or set disable_traffic_light_faces",
          maps_.folder.source(), maps_.shape_bounds[lane].min_x, maps_.shape_bounds[lane].min_y);
    }
    light = std::max(light, colour);
  }
  return light;
}

inline bool MapPainter::is_off_image(const Bounds& bounds) const {
  const auto off = [&](int axis, int size) {
    const double middle = apply(matrix_, axis, (bounds.min_x + bounds.max_x) / 2, (bounds.min_y + bounds.max_y) / 2);
    const double breadth = std::abs(matrix_[axis][0]) * (bounds.max_x - bounds.min_x) +
                           std::abs(matrix_[axis][1]) * (bounds.max_y - bounds.min_y);
    return std::abs(2 * middle - size) > size + breadth + 8;
  };
  return (int{off(0, list_.width())} | int{off(1, list_.height())}) != 0;
}

const std::vector<MapPainter::Outline>& MapPainter::projected(ShapeKind kind) {
  std::vector<Outline>& outlines = outlines_[static_cast<std::size_t>(kind)];
  if (outlines.empty() || outlines.back().points > 0) return outlines;
  // Shapes lie far apart in the store. Asking for all their starts at once overlaps the walks of the page table.
  for (Outline& outline : outlines) {
    const Rows rows = maps_.shape_points[outline.shape];
    outline.x = maps_.point_x.rows(rows.begin, rows.end);
    outline.y = maps_.point_y.rows(rows.begin, rows.end);
    __builtin_prefetch(outline.x.data(), 0, 2);
    __builtin_prefetch(outline.y.data(), 0, 2);
  }
  for (std::size_t i = 0; i < outlines.size(); ++i) {
    const Outline& later = outlines[std::min(i + 2, outlines.size() - 1)];
    for (std::size_t k = 0; k < later.x.size(); k += 8) {
      __builtin_prefetch(&later.x[k]);
      __builtin_prefetch(&later.y[k]);
    }
    Outline& outline = outlines[i];
    const auto count = static_cast<std::uint32_t>(outline.x.size());
    outline.points = count + 1;
    outline.first_point = list_.add_points(outline.points);
    std::int32_t* x = list_.x() + outline.first_point;
    std::int32_t* y = list_.y() + outline.first_point;
    if (!project_points(matrix_, outline.x, outline.y, kind == ShapeKind::lane ? count / 2 : 0, x + 1, y + 1,
                        outline.halves)) {
      const Bounds& bounds = maps_.shape_bounds[outline.shape];
      fail_input("{}: the shape at ({:.0f}, {:.0f}) reaches over {} pixels from the image; raise pixel_size",
                 maps_.folder.source(), bounds.min_x, bounds.min_y, most_coordinate >> subpixel_bits);
    }
    x[0] = x[count];
    y[0] = y[count];
  }
  return outlines;
}

}  // namespace rasterfeed
