#include <cstring>

#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"

namespace rasterfeed::rules {
namespace {

/// Any point this near a centre line counts as road. nuScenes has nothing else in its junctions, and where one of
/// Waymo's roads passes over another, the nearest edge may be the other's.
constexpr double half_a_lane_metres = 1.5;

/// Most vehicles are on the road or just beside it, and a search that reaches only this far finds few shapes.
constexpr double first_search_metres = 3;

bool is_road_area(ShapeKind kind) { return kind == ShapeKind::lane || kind == ShapeKind::drivable_area; }

bool has_kind(const MapArrays& map, ShapeKind kind) {
  static_assert(sizeof kind == 1, "memchr is the C library's vector search for bytes");
  return !map.kinds.empty() && std::memchr(map.kinds.data(), static_cast<int>(kind), map.kinds.size()) != nullptr;
}

double distance_from_bounds(Point point, const Bounds& bounds) {
  return distance_between(point, {std::min(std::max(point.x, bounds.min_x), bounds.max_x),
                                  std::min(std::max(point.y, bounds.min_y), bounds.max_y)});
}

template <typename Visit>
void for_each_segment(const World& world, std::uint32_t shape, bool closed, const Visit& visit) {
  const auto point = [&map = world.map()](std::uint64_t row) { return Point{map.x[row], map.y[row]}; };
  const Rows rows = world.points_of(shape);
  for (std::uint64_t row = rows.begin + 1; row < rows.end; ++row) visit(point(row - 1), point(row));
  if (closed && rows.size() > 0) visit(point(rows.end - 1), point(rows.begin));
}

bool encloses(const World& world, std::uint32_t shape, Point point) {
  bool inside = false;
  for_each_segment(world, shape, true, [&](Point a, Point b) {
    if ((a.y > point.y) != (b.y > point.y) && (leftness(point, a, b) > 0) == (b.y > a.y)) inside = !inside;
  });
  return inside;
}

/// A polygon's holes follow it in the map.
std::uint32_t end_of_holes(const MapArrays& map, std::uint32_t polygon) {
  std::uint32_t end = polygon + 1;
  while (end < map.kinds.size() && map.kinds[end] == ShapeKind::hole) ++end;
  return end;
}

bool covers(const World& world, std::uint32_t polygon, Point point) {
  if (!encloses(world, polygon, point)) return false;
  for (std::uint32_t hole = polygon + 1, end = end_of_holes(world.map(), polygon); hole < end; ++hole) {
    if (encloses(world, hole, point)) return false;
  }
  return true;
}

// The next three look no further than `most` metres, and return `most` if they find no road.

double distance_from_areas(const World& world, std::span<const std::uint32_t> near, Point point, double most) {
  const MapArrays& map = world.map();
  const auto is_within = [&](std::uint32_t shape, double metres) {
    return (is_road_area(map.kinds[shape]) || map.kinds[shape] == ShapeKind::driveway) &&
           distance_from_bounds(point, map.bounds[shape]) <= metres;
  };
  for (const std::uint32_t shape : near) {
    if (is_within(shape, 0) && covers(world, shape, point)) return 0;
  }
  double least = most;
  for (const std::uint32_t shape : near) {
    if (!is_within(shape, least)) continue;
    for (std::uint32_t ring = shape, end = end_of_holes(map, shape); ring < end; ++ring) {
      for_each_segment(world, ring, true,
                       [&](Point a, Point b) { least = std::min(least, distance_from_segment(point, a, b)); });
    }
  }
  return least;
}

double distance_from_centre_lines(const World& world, std::span<const std::uint32_t> near, Point point, double most) {
  const MapArrays& map = world.map();
  double least = most + half_a_lane_metres;
  for (const std::uint32_t shape : near) {
    if (map.kinds[shape] != ShapeKind::lane_centre || distance_from_bounds(point, map.bounds[shape]) > least) continue;
    for_each_segment(world, shape, false,
                     [&](Point a, Point b) { least = std::min(least, distance_from_segment(point, a, b)); });
    if (least <= half_a_lane_metres) return 0;
  }
  return least - half_a_lane_metres;
}

double distance_beyond_edges(const World& world, std::span<const std::uint32_t> near, Point point, double most) {
  constexpr double tie_metres = 1e-6;
  const MapArrays& map = world.map();
  double least = most;
  double to_the_left = 0;
  for (const std::uint32_t shape : near) {
    if (map.kinds[shape] != ShapeKind::road_edge) continue;
    if (distance_from_bounds(point, map.bounds[shape]) > least + tie_metres) continue;
    for_each_segment(world, shape, false, [&](Point a, Point b) {
      const double distance = distance_from_segment(point, a, b);
      if (a == b || distance > least + tie_metres) return;
      // Two segments are equally near at the corner that they share. The one that faces the point tells its side.
      const double left = leftness(point, a, b) / distance_between(a, b);
      if (distance < least - tie_metres || std::abs(left) > std::abs(to_the_left)) to_the_left = left;
      least = std::min(least, distance);
    });
  }
  return to_the_left > 0 ? 0 : least;
}

}  // namespace

std::optional<double> distance_off_road(const World& world, const Vehicle& vehicle) {
  const MapArrays& map = world.map();
  const bool has_areas = has_kind(map, ShapeKind::lane) || has_kind(map, ShapeKind::drivable_area);
  if (!has_areas && !has_kind(map, ShapeKind::lane_centre) && !has_kind(map, ShapeKind::road_edge)) return std::nullopt;

  const Corners corners =
      corners_of(vehicle.centre, std::cos(vehicle.yaw), std::sin(vehicle.yaw), vehicle.length, vehicle.width);
  const auto furthest_within = [&](double most) {
    const double to_corners = (std::abs(vehicle.length) + std::abs(vehicle.width)) / 2;
    const auto near = world.shapes_near(vehicle.centre, most + half_a_lane_metres + to_corners);
    double furthest = 0;
    for (const Point corner : corners) {
      double distance = distance_from_areas(world, near, corner, most);
      if (distance > 0) distance = std::min(distance, distance_from_centre_lines(world, near, corner, most));
      if (distance > 0 && !has_areas) distance = std::min(distance, distance_beyond_edges(world, near, corner, most));
      furthest = std::max(furthest, distance);
    }
    return furthest;
  };
  // On a map that has only lines, an edge beyond the first search may yet show that the corner is on the road.
  const double nearby = furthest_within(first_search_metres);
  return nearby == 0 || (has_areas && nearby < first_search_metres) ? nearby : furthest_within(most_off_road_metres);
}

}  // namespace rasterfeed::rules
