#include <cstring>
#include <vector>

#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"

namespace rasterfeed::rules {
namespace {

/// Any point this near a centre line counts as road, since nuScenes has nothing else in its junctions.
constexpr double half_a_lane_metres = 1.5;

/// Most vehicles are on the road or just beside it, and a search that reaches only this far finds few shapes.
constexpr double first_search_metres = 3;

bool is_road_area(ShapeKind kind) { return kind == ShapeKind::lane || kind == ShapeKind::drivable_area; }

bool has_kind(const MapArrays& map, ShapeKind kind) {
  static_assert(sizeof kind == 1, "memchr is the C library's vector search for bytes");
  return !map.kinds.empty() && std::memchr(map.kinds.data(), static_cast<int>(kind), map.kinds.size()) != nullptr;
}

double squared_distance_from(const Bounds& bounds, Point point) {
  const double x = std::max(std::max(bounds.min_x - point.x, point.x - bounds.max_x), 0.0);
  const double y = std::max(std::max(bounds.min_y - point.y, point.y - bounds.max_y), 0.0);
  return x * x + y * y;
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

/// Measures from points to the shapes of the road that are near a vehicle, and on its level. The functions look no
/// further than `most` metres, and return `most` if they find no road.
class NearbyRoad {
 public:
  NearbyRoad(const World& world, const Level& level, Point centre, double reach) : world_(world), level_(level) {
    static thread_local std::array<std::vector<Shape>, 3> lists;
    for (std::vector<Shape>& list : lists) list.clear();
    auto& [areas, centre_lines, edges] = lists;
    const MapArrays& map = world.map();
    for (const std::uint32_t shape : world.shapes_near(centre, reach)) {
      const ShapeKind kind = map.kinds[shape];
      const Shape found{squared_distance_from(map.bounds[shape], centre), shape};
      if (is_road_area(kind) || kind == ShapeKind::driveway) areas.push_back(found);
      if (kind == ShapeKind::lane_centre) centre_lines.push_back(found);
      if (kind == ShapeKind::road_edge) edges.push_back(found);
    }
    // With the nearest shape first, the bounds of most others show that they need not be measured.
    for (std::vector<Shape>& list : lists) {
      if (!list.empty()) std::iter_swap(list.begin(), std::ranges::min_element(list, {}, &Shape::squared_distance));
    }
    areas_ = areas;
    centre_lines_ = centre_lines;
    edges_ = edges;
  }

  double from_areas(Point point, double most) {
    for (Shape& area : areas_) {
      if (!may_be_within(area, point, 0) || !covers(world_, area.number, point) || !level_.has_shape(area.number))
        continue;
      std::swap(area, areas_[0]);  // It is likely to cover the next corner too.
      return 0;
    }
    double least = most * most;
    for (const Shape& area : areas_) {
      if (!may_be_within(area, point, least)) continue;
      double own = least;
      for (std::uint32_t ring = area.number, end = end_of_holes(world_.map(), ring); ring < end; ++ring) {
        own = std::min(own, squared_distance_from_line(ring, true, point));
      }
      if (own < least && level_.has_shape(area.number)) least = own;
    }
    return std::min(std::sqrt(least), most);
  }

  double from_centre_lines(Point point, double most) const {
    double least = (most + half_a_lane_metres) * (most + half_a_lane_metres);
    bool has_found = false;
    for (const Shape& line : centre_lines_) {
      if (!may_be_within(line, point, least)) continue;
      const double own = squared_distance_from_line(line.number, false, point);
      if (!(own < least) || !level_.has_shape(line.number)) continue;
      if (own <= half_a_lane_metres * half_a_lane_metres) return 0;
      least = own;
      has_found = true;
    }
    return has_found ? std::sqrt(least) - half_a_lane_metres : most;
  }

  double beyond_edges(Point point, double most) const {
    constexpr double tie_metres = 1e-6;
    struct Nearest {
      double distance, to_the_left;
      double squared_reach() const { return (distance + tie_metres) * (distance + tie_metres); }
      bool operator==(const Nearest&) const = default;
    } nearest{most, 0};
    for (const Shape& edge : edges_) {
      if (!may_be_within(edge, point, nearest.squared_reach())) continue;
      Nearest with_edge = nearest;
      for_each_segment(world_, edge.number, false, [&](Point a, Point b) {
        const double square = nearest_on_segment(point, a, b).squared_distance;
        if (square > with_edge.squared_reach() || a == b) return;
        // Two segments are equally near at the corner that they share. The one that faces the point tells its side.
        const double distance = std::sqrt(square);
        const double left = leftness(point, a, b) / distance_between(a, b);
        if (distance < with_edge.distance - tie_metres || std::abs(left) > std::abs(with_edge.to_the_left))
          with_edge.to_the_left = left;
        with_edge.distance = std::min(with_edge.distance, distance);
      });
      if (with_edge != nearest && level_.has_shape(edge.number)) nearest = with_edge;
    }
    return nearest.to_the_left > 0 ? 0 : nearest.distance;
  }

 private:
  struct Shape {
    double squared_distance;  ///< From its bounds to the vehicle's centre.
    std::uint32_t number;
  };

  bool may_be_within(const Shape& shape, Point point, double squared_distance) const {
    return squared_distance_from(world_.map().bounds[shape.number], point) <= squared_distance;
  }
  double squared_distance_from_line(std::uint32_t shape, bool closed, Point point) const {
    double least = INFINITY;
    for_each_segment(world_, shape, closed, [&](Point a, Point b) {
      least = std::min(least, nearest_on_segment(point, a, b).squared_distance);
    });
    return least;
  }

  const World& world_;
  const Level& level_;
  std::span<Shape> areas_, centre_lines_, edges_;
};

}  // namespace

std::optional<double> distance_off_road(const World& world, const Vehicle& vehicle, const Level& level) {
  const MapArrays& map = world.map();
  const bool has_areas = has_kind(map, ShapeKind::lane) || has_kind(map, ShapeKind::drivable_area);
  if (!has_areas && !has_kind(map, ShapeKind::lane_centre) && !has_kind(map, ShapeKind::road_edge)) return std::nullopt;

  const Corners corners =
      corners_of(vehicle.centre, std::cos(vehicle.yaw), std::sin(vehicle.yaw), vehicle.length, vehicle.width);
  const auto furthest_within = [&](double most) {
    const double to_corners = (std::abs(vehicle.length) + std::abs(vehicle.width)) / 2;
    NearbyRoad road(world, level, vehicle.centre, most + half_a_lane_metres + to_corners);
    double furthest = 0;
    for (const Point corner : corners) {
      double distance = road.from_areas(corner, most);
      if (distance > 0) distance = road.from_centre_lines(corner, distance);
      if (distance > 0 && !has_areas) distance = std::min(distance, road.beyond_edges(corner, most));
      furthest = std::max(furthest, distance);
    }
    return furthest;
  };
  // On a map that has only lines, an edge beyond the first search may yet show that the corner is on the road.
  const double nearby = furthest_within(first_search_metres);
  return nearby == 0 || (has_areas && nearby < first_search_metres) ? nearby : furthest_within(most_off_road_metres);
}

}  // namespace rasterfeed::rules
