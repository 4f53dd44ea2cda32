#include "common/raster/turn.h"
#include "consumer/rules/plane.h"
#include "consumer/rules/rules.h"

namespace rasterfeed::rules {
namespace {

/// A long, narrow agent covers as much of the front as of the rear, and then the last bit of each length decides. GEOS,
/// which l5kit uses, rounds each crossing only once. So crossings are found in a wider type.
using Wide = long double;

/// A plain sum would be rounded twice: to the wider type, and then to double.
double rounded_sum(double large, Wide small) {
  const auto near = static_cast<double>(large + small);
  return near + static_cast<double>(small - (Wide{near} - large));
}

Corners box_as_l5kit(Point centre, float yaw, double length, double width) {
  const Turn turn = numpy_turn(yaw);
  return corners_of(centre, turn.cosine, turn.sine, std::abs(length), std::abs(width));
}

bool has_edge_that_parts(const Corners& box, const Corners& other) {
  for (std::size_t i = 0; i < box.size(); ++i) {
    const auto is_outside = [&](Point corner) { return leftness<Wide>(corner, box[i], box[(i + 1) % 4]) > 0; };
    if (std::ranges::all_of(other, is_outside)) return true;
  }
  return false;
}

double length_within(const Corners& box, Point a, Point b) {
  Wide enters = 0;
  Wide leaves = 1;
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (box[i] == box[(i + 1) % 4]) return 0;
    const Wide at_a = leftness<Wide>(a, box[i], box[(i + 1) % 4]);
    const Wide at_b = leftness<Wide>(b, box[i], box[(i + 1) % 4]);
    if (at_a > 0 && at_b > 0) return 0;
    if (at_a > 0) enters = std::max(enters, at_a / (at_a - at_b));
    if (at_b > 0) leaves = std::min(leaves, at_a / (at_a - at_b));
  }
  const auto point_at = [&](Wide share) {
    return Point{rounded_sum(a.x, share * (Wide{b.x} - a.x)), rounded_sum(a.y, share * (Wide{b.y} - a.y))};
  };
  return enters < leaves ? distance_between(point_at(enters), point_at(leaves)) : 0;
}

Side most_covered_side(const Corners& own, const Corners& other) {
  const std::array lengths = {length_within(other, own[0], own[1]), length_within(other, own[2], own[3]),
                              std::max(length_within(other, own[0], own[3]), length_within(other, own[1], own[2]))};
  return static_cast<Side>(std::ranges::max_element(lengths) - lengths.begin());
}

}  // namespace

std::optional<Collision> first_collision(const Vehicle& vehicle, std::span<const Point> centres,
                                         std::span<const float> yaws, std::span<const Extent> extents,
                                         const std::function<bool(std::size_t)>& counts) {
  const auto own_diagonal = static_cast<float>(distance_between({vehicle.length, vehicle.width}, {0, 0}));
  for (std::size_t agent = 0; agent < centres.size(); ++agent) {
    const auto [length, width, height] = extents[agent];
    // Nearly all agents are far away, and this bound on the reach needs no square root.
    const double apart =
        std::max(std::abs(centres[agent].x - vehicle.centre.x), std::abs(centres[agent].y - vehicle.centre.y));
    if (apart > 0.51F * (own_diagonal + std::abs(length) + std::abs(width))) continue;
    const float reach = 0.5F * (own_diagonal + std::sqrt(length * length + width * width));
    // Written so that an agent with a NaN is skipped.
    if (!(distance_between(vehicle.centre, centres[agent]) < reach && std::isfinite(yaws[agent] + reach))) continue;
    if (counts && !counts(agent)) continue;
    const Corners own = box_as_l5kit(vehicle.centre, static_cast<float>(vehicle.yaw), vehicle.length, vehicle.width);
    const Corners other = box_as_l5kit(centres[agent], yaws[agent], length, width);
    if (has_edge_that_parts(own, other) || has_edge_that_parts(other, own)) continue;
    return Collision{most_covered_side(own, other), agent};
  }
  return std::nullopt;
}

}  // namespace rasterfeed::rules
