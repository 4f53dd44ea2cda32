#include "producer/sample/route/measured_line.h"

#include <algorithm>

namespace rasterfeed::routing {
namespace {

/// The place that lies `along` metres from a corner, towards the corner that follows it in memory.
LinePoint past_corner(const LinePoint* corner, double along) {
  const double share = along / (corner[1].metres - corner->metres);
  return {corner->position + corner->direction * along, corner->z + (corner[1].z - corner->z) * share,
          corner->direction, corner->metres + along};
}

}  // namespace

LinePoint point_at(std::span<const LinePoint> corners, double metres) {
  const auto next = std::ranges::upper_bound(corners, metres, {}, &LinePoint::metres);
  if (next == corners.begin()) return corners.front();
  if (next == corners.end()) return corners.back();
  return past_corner(&next[-1], metres - next[-1].metres);
}

void MeasuredLine::append(Point position, double z) {
  if (corners_.empty()) return corners_.push_back({position, z, {1, 0}, 0});
  LinePoint& last = corners_.back();
  const Point step = position - last.position;
  const double length = norm(step);
  if (length < 1e-3) return;
  last.direction = step * (1 / length);
  corners_.push_back({position, z, last.direction, last.metres + length});
}

LinePoint MeasuredLine::nearest(Point point) const {
  const LinePoint* best = nullptr;
  double best_along = 0;
  double least = HUGE_VAL;
  for (const LinePoint* corner = corners_.data(); corner < &corners_.back(); ++corner) {
    const Point offset = point - corner->position;
    const double ahead = dot(offset, corner->direction);
    const double aside = cross(corner->direction, offset);
    const double along = std::min(std::max(ahead, 0.0), corner[1].metres - corner->metres);
    const double squared = aside * aside + (ahead - along) * (ahead - along);
    if (squared < least) {
      least = squared;
      best = corner;
      best_along = along;
    }
  }
  return best != nullptr ? past_corner(best, best_along) : front();
}

// Only places that are nearer than those around them compete. So the heading and the expected place choose among the
// line's passes, but never slide the result along one. The expected place comes from the future, and would leak it.
MeasuredLine::Place MeasuredLine::locate(Point position, Point heading, double expected_metres) const {
  constexpr double metres_for_right_angle = 2;
  constexpr double expected_within = 20;
  Place best{0, norm(position - front().position), HUGE_VAL};
  bool was_approaching = true;
  for (const LinePoint* corner = corners_.data(); corner < &corners_.back(); ++corner) {
    const double length = corner[1].metres - corner->metres;
    const double ahead = dot(position - corner->position, corner->direction);
    const bool is_approaching = ahead >= length && corner + 1 < &corners_.back();
    if (!is_approaching && (ahead > 0 || was_approaching)) {
      const LinePoint place = past_corner(corner, std::clamp(ahead, 0.0, length));
      const double distance = norm(position - place.position);
      const double surprise = std::max(std::abs(place.metres - expected_metres) - expected_within, 0.0);
      const double cost =
          distance + metres_for_right_angle * (1 - dot(heading, place.direction)) + surprise / (surprise + 50);
      if (cost < best.cost) best = {std::min(place.metres, this->length()), distance, cost};
    }
    was_approaching = is_approaching;
  }
  return best;
}

}  // namespace rasterfeed::routing
