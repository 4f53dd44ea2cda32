#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"

namespace rasterfeed::rules {
namespace {

constexpr double usual_half_width = 1.75;  // For a lane that is only a centre line.
constexpr double margin_metres = 0.75;     // A vehicle's middle may be this far outside the lane that it follows.

struct Beside {
  double distance = INFINITY;
  double left = 0;  ///< Positive if the point is on the line's left.
  Point direction{};
};

/// Where the line through these rows of the map comes nearest to the point.
Beside beside_line(const MapArrays& map, Rows rows, Point point) {
  double least = INFINITY;
  std::uint64_t nearest = 0;
  const auto at = [&map](std::uint64_t row) { return Point{map.x[row], map.y[row]}; };
  for (std::uint64_t row = rows.begin + 1; row < rows.end; ++row) {
    const double square = nearest_on_segment(point, at(row - 1), at(row)).squared_distance;
    if (square < least && at(row - 1) != at(row)) least = square, nearest = row;
  }
  if (nearest == 0) return {};
  const Point from = at(nearest - 1);
  const Point to = at(nearest);
  const double length = distance_between(from, to);
  return {std::sqrt(least), leftness(point, from, to) / length, {(to.x - from.x) / length, (to.y - from.y) / length}};
}

/// The lane's direction beside the point, and how far outside the lane the point is. That is negative within it.
Beside lane_at(const World& world, std::uint32_t shape, Point point) {
  const Rows rows = world.points_of(shape);
  if (world.map().kinds[shape] == ShapeKind::lane_centre) {
    Beside line = beside_line(world.map(), rows, point);
    line.distance -= usual_half_width;
    return line;
  }
  // The outline goes forwards along the left boundary, and comes back along the right one.
  const std::uint64_t middle = rows.begin + rows.size() / 2;
  const Beside left = beside_line(world.map(), {rows.begin, middle}, point);
  const Beside right = beside_line(world.map(), {middle, rows.end}, point);
  const Beside& nearer = left.distance < right.distance ? left : right;
  if (nearer.left > 0) return {nearer.distance, 0, left.direction};
  // Beyond the lane's ends, a boundary is further away than its extension is.
  const auto overhang = [](const Beside& side) {
    return std::sqrt(std::max(side.distance * side.distance - side.left * side.left, 0.0));
  };
  const double beyond = std::min(overhang(left), overhang(right));
  return {beyond > 0.5 ? beyond : -nearer.distance, 0, left.direction};
}

}  // namespace

bool goes_wrong_way(const World& world, Point position, Point direction, const Level& level) {
  const MapArrays& map = world.map();
  bool is_against_a_lane = false;
  for (const std::uint32_t shape : world.shapes_near(position, usual_half_width + margin_metres)) {
    if (map.kinds[shape] != ShapeKind::lane && map.kinds[shape] != ShapeKind::lane_centre) continue;
    const auto [outside, left, along] = lane_at(world, shape, position);
    const double cosine = along.x * direction.x + along.y * direction.y;
    if (outside < margin_metres && cosine > 0) return false;
    is_against_a_lane = is_against_a_lane || (outside < 0 && cosine < -0.7 && level.has_shape(shape));
  }
  return is_against_a_lane;
}

}  // namespace rasterfeed::rules
