#include "producer/sample/layers/lane_paints.h"

#include <cstring>

#include "common/base/limits.h"
#include "producer/sample/layers/map_shapes.h"
#include "producer/sample/layers/road_strips.h"
#include "producer/sample/layers/value_colours.h"

namespace rasterfeed {
namespace {

// These are for lanes of which the map has only the centre line.
constexpr double lane_metres = 3.6;
constexpr double bike_lane_metres = 1.6;

Point step_between(Point from, Point to) { return {to.x - from.x, to.y - from.y}; }
double length_of(Point step) { return std::sqrt(step.x * step.x + step.y * step.y); }

std::vector<Point>& emptied_points() {
  static thread_local std::vector<Point> points;
  points.clear();
  return points;
}

/// Reads an outline in the direction of travel. A lane has its left boundary, and then its right one reversed.
struct Course {
  std::uint32_t size() const { return outline.is_lane ? outline.points / 2 : outline.points; }
  Point left(std::uint32_t i) const { return {outline.x[i], outline.y[i]}; }
  Point right(std::uint32_t i) const { return left(outline.points - 1 - i); }
  Point middle(std::uint32_t i) const {
    return outline.is_lane ? Point{(left(i).x + right(i).x) / 2, (left(i).y + right(i).y) / 2} : left(i);
  }

  Outline outline;
};

/// The last point of the stretch from `first` on that keeps its direction to within about 3 degrees. It goes on while
/// it is shorter than `least_length`, since pixels could not show the difference.
std::uint32_t end_of_straight(const Course& course, std::uint32_t first, double least_length) {
  constexpr double most_tangent = 0.05;
  const Point start = course.middle(first);
  Point direction{};
  Point end = start;
  std::uint32_t last = first;
  for (; last + 1 < course.size(); ++last) {
    const Point next = course.middle(last + 1);
    if (direction.x * direction.x + direction.y * direction.y < least_length * least_length) {
      direction = step_between(start, next);
    } else if (const Point step = step_between(end, next);
               std::abs(direction.x * step.y - direction.y * step.x) >
               most_tangent * (direction.x * step.x + direction.y * step.y)) {
      break;
    }
    end = next;
  }
  return last;
}

bool has_shape_of(std::span<const ShapeKind> kinds, ShapeKind kind) {
  return !kinds.empty() && std::memchr(kinds.data(), static_cast<int>(kind), kinds.size()) != nullptr;
}

}  // namespace

/// The list is reused between samples, so that a sample allocates nothing.
std::vector<LanePaints::NearbyShape>& LanePaints::emptied_near() {
  static thread_local std::vector<NearbyShape> near;
  near.clear();
  return near;
}

LanePaints::LanePaints(const View& view, ShapeList& list)
    : view_(view),
      map_(view.world.map()),
      list_(list),
      reach_(half_diagonal(view.config) / view.augmentation.scale),
      near_(emptied_near()) {
  for (const std::uint32_t shape : view.world.shapes_near(view.centre, reach_ + lane_metres)) {
    using enum ShapeKind;
    const ShapeKind kind = map_.kinds[shape];
    if (kind != lane && kind != lane_centre && kind != road_line && kind != road_edge) continue;
    const double margin = kind == lane_centre ? lane_metres / 2 : 0;
    const auto [min_x, min_y, max_x, max_y] = map_.bounds[shape];
    if (list.misses({min_x - margin, min_y - margin, max_x + margin, max_y + margin})) continue;
    if (view.world.points_of(shape).size() >= (kind == lane ? 4 : 2)) near_.push_back({shape, kind, {}, {}});
  }
}

void LanePaints::add(const ResolvedPaint& paint) {
  const Colour colour = rgb(paint.colour);
  if (paint.element == Element::road_area) return add_road_area(colour);
  const ShapeKind line_kind = paint.element == Element::road_line ? ShapeKind::road_line : ShapeKind::road_edge;
  for (NearbyShape& near : near_) {
    if (paint.shows_lanes()) {
      add_lane(paint, near);
    } else if (near.kind == line_kind && paint.takes(feature_of(near).type)) {
      list_.add(Form::line, colour, stored_outline(near));
    } else if (near.kind == ShapeKind::lane && paint.element == Element::road_line) {
      add_markings(paint, near, LinkKind::left_marking);
      add_markings(paint, near, LinkKind::right_marking);
    }
  }
}

const Feature& LanePaints::feature_of(const NearbyShape& near) const {
  static const Feature unknown;
  const Feature* const feature = map_.features.of_shape(near.shape);
  return feature != nullptr ? *feature : unknown;
}

std::uint32_t LanePaints::stored_outline(NearbyShape& near) {
  if (!near.stored) near.stored = add_stored_outline(view_.world, near.shape, list_);
  return *near.stored;
}

std::uint32_t LanePaints::area_outline(NearbyShape& near) {
  if (near.kind == ShapeKind::lane) return stored_outline(near);
  if (near.widened) return *near.widened;
  const double half_width = (feature_of(near).type == FeatureType::bike ? bike_lane_metres : lane_metres) / 2;
  const Rows rows = view_.world.points_of(near.shape);
  // Both boundaries must fit in one path. No stored line is that long, and a longer one from a live map is subsampled.
  const std::uint64_t count = std::min<std::uint64_t>(rows.size(), limits::points_a_shape / 2);
  const auto point = [&](std::uint64_t i) {
    const std::uint64_t row = rows.begin + (count == rows.size() ? i : i * (rows.size() - 1) / (count - 1));
    return Point{map_.x[row], map_.y[row]};
  };
  const auto unit = [](Point step) {
    const double length = std::max(length_of(step), 1e-9);
    return Point{step.x / length, step.y / length};
  };
  std::vector<Point>& points = emptied_points();
  points.resize(2 * count);
  Point before{};
  for (std::uint64_t i = 0; i < count; ++i) {
    const Point centre = point(i);
    const Point after = i + 1 < count ? unit(step_between(centre, point(i + 1))) : Point{};
    const Point along = unit({before.x + after.x, before.y + after.y});
    points[i] = {centre.x - along.y * half_width, centre.y + along.x * half_width};
    points[2 * count - 1 - i] = {centre.x + along.y * half_width, centre.y - along.x * half_width};
    before = after;
  }
  return near.widened.emplace(list_.make_outline(points, true));
}

void LanePaints::add_lane(const ResolvedPaint& paint, NearbyShape& lane) {
  const bool has_boundaries = lane.kind == ShapeKind::lane;
  const bool needs_boundaries = paint.element == Element::lane_area || paint.element == Element::lane_boundary;
  if (!has_boundaries && (lane.kind != ShapeKind::lane_centre || needs_boundaries)) return;
  if (!paint.takes(feature_of(lane).type)) return;
  Form form = paint.element == Element::lane_boundary ? Form::boundaries : Form::area;
  if (paint.element == Element::lane_centre) form = has_boundaries ? Form::middle : Form::line;
  const std::uint32_t outline = form == Form::area ? area_outline(lane) : stored_outline(lane);
  if (paint.value == PaintValue::none) return list_.add(form, rgb(paint.colour), outline);
  if (paint.value != PaintValue::speed_limit) return add_by_direction(paint, form, outline);
  list_.add(form, colour_for(paint, feature_of(lane).speed_limit * view_.augmentation.scale), outline);
}

/// A shape has one colour, so a lane that bends is cut into stretches that are nearly straight.
void LanePaints::add_by_direction(const ResolvedPaint& paint, Form form, std::uint32_t outline) {
  const Course course{list_.outlines[outline]};
  const double least_length = 3 / list_.pixels_a_metre();
  for (std::uint32_t first = 0, last = 0; last + 1 < course.size(); first = last) {
    last = end_of_straight(course, first, least_length);
    const Point direction = step_between(course.middle(first), course.middle(last));
    const Colour colour = colour_for(paint, direction_value(paint.value, view_, direction));
    if (last - first + 1 == course.size()) return list_.add(form, colour, outline);
    std::vector<Point>& points = emptied_points();
    const bool is_line = form == Form::line || form == Form::middle;
    for (std::uint32_t i = first; i <= last; ++i) points.push_back(is_line ? course.middle(i) : course.left(i));
    for (std::uint32_t i = last + 1; !is_line && i-- > first;) points.push_back(course.right(i));
    list_.add_made(is_line ? Form::line : form, colour, points, !is_line);
  }
}

void LanePaints::add_boundary(const NearbyShape& lane, bool is_left, Colour colour) {
  const std::uint32_t number = add_stored_outline(view_.world, lane.shape, list_);
  Outline& outline = list_.outlines[number];
  const std::uint32_t skipped = is_left ? 0 : outline.points - outline.points / 2;
  outline = {outline.x + skipped,           outline.y + skipped, outline.bounds,
             outline.first_point + skipped, outline.points / 2,  false};
  list_.add(Form::line, colour, number);
}

/// Draws the stretches of one boundary whose marking the paint takes. The marking may change along the way.
void LanePaints::add_markings(const ResolvedPaint& paint, const NearbyShape& lane, LinkKind side) {
  const Rows rows = view_.world.points_of(lane.shape);
  const bool is_left = side == LinkKind::left_marking;
  const auto point = [&](std::uint64_t i) {
    const std::uint64_t row = is_left ? rows.begin + i : rows.end - 1 - i;
    return Point{map_.x[row], map_.y[row]};
  };
  const auto add_stretch = [&](FeatureType type, double from, double to) {
    if (!paint.takes(type) || !(from < to)) return;
    if (from == 0 && to == HUGE_VAL) return add_boundary(lane, is_left, rgb(paint.colour));
    std::vector<Point>& points = emptied_points();
    double start = 0;
    for (std::uint64_t i = 1; i < rows.size() / 2 && start < to; ++i) {
      const Point step = step_between(point(i - 1), point(i));
      const double end = start + length_of(step);
      const auto at = [&](double metres) {
        const double share = (metres - start) / (end - start);
        return Point{point(i - 1).x + step.x * share, point(i - 1).y + step.y * share};
      };
      if (end > from && points.empty()) points.push_back(from > start ? at(from) : point(i - 1));
      if (end > from) points.push_back(to < end ? at(to) : point(i));
      start = end;
    }
    if (!points.empty()) list_.add_made(Form::line, rgb(paint.colour), points, false);
  };

  FeatureType type = is_left ? feature_of(lane).left_marking : feature_of(lane).right_marking;
  double from = 0;
  if (map_.features.of_shape(lane.shape) != nullptr) {
    for (const Link& change : map_.features.links_of(map_.features.shape_features[lane.shape])) {
      if (change.kind != side || change.type == type) continue;
      const double to = std::max(change.first / 100.0, from);
      add_stretch(type, from, to);
      type = change.type;
      from = to;
    }
  }
  add_stretch(type, from, HUGE_VAL);
}

/// The map's drivable areas have been added already.
void LanePaints::add_road_area(Colour colour) {
  const FeatureMap& features = map_.features;
  for (NearbyShape& near : near_) {
    if (near.kind != ShapeKind::lane && near.kind != ShapeKind::lane_centre) continue;
    // A centre line's own polygon is among the drivable areas, and is more exact than an assumed width.
    const bool has_polygon = near.kind == ShapeKind::lane_centre && features.of_shape(near.shape) != nullptr &&
                             !features.part(features.shape_features[near.shape], PartRole::outline).empty();
    if (!has_polygon) list_.add(Form::area, colour, area_outline(near));
  }
  if (has_shape_of(map_.kinds, ShapeKind::lane) || has_shape_of(map_.kinds, ShapeKind::drivable_area)) return;
  add_road_strips(view_.world, view_.centre, reach_, colour, list_);
}

}  // namespace rasterfeed
