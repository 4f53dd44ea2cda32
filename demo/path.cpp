#include "demo/path.h"

#include <algorithm>
#include <utility>

namespace rasterfeed::demo {
namespace {

constexpr double kSpacing = 1;  // metres between points

int steps_for(double length) { return std::max(2, static_cast<int>(std::ceil(length / kSpacing))); }

}  // namespace

Path::Path(std::vector<Vec> points) : points_(std::move(points)), distances_(points_.size()) {
  for (std::size_t i = 1; i < points_.size(); ++i) {
    distances_[i] = distances_[i - 1] + norm(points_[i] - points_[i - 1]);
  }
}

Path Path::bend(const Pose& from, const Pose& to) {
  const double chord = norm(to.position - from.position);
  // With handles of this length a cubic Bezier curve follows the circle.
  const double handle = chord * 2 / (3 * (1 + norm(from.heading + to.heading) / 2));
  const Vec a = from.position, b = a + from.heading * handle, d = to.position, c = d - to.heading * handle;
  const int steps = steps_for(chord * 2);
  std::vector<Vec> points;
  for (int i = 0; i <= steps; ++i) {
    const double t = static_cast<double>(i) / steps, u = 1 - t;
    points.push_back(a * (u * u * u) + b * (3 * u * u * t) + c * (3 * u * t * t) + d * (t * t * t));
  }
  return Path(std::move(points));
}

Vec Path::point(double distance) const {
  const auto i = std::upper_bound(distances_.begin() + 1, distances_.end() - 1, distance) - distances_.begin();
  const double share = (distance - distances_[i - 1]) / (distances_[i] - distances_[i - 1]);
  return points_[i - 1] + (points_[i] - points_[i - 1]) * share;
}

Pose Path::pose(double distance) const {
  return {point(distance), unit(point(distance + kSpacing / 2) - point(distance - kSpacing / 2))};
}

Path Path::part(double from, double to, double to_the_right) const {
  const int steps = steps_for(to - from);
  std::vector<Vec> points;
  for (int i = 0; i <= steps; ++i) points.push_back(pose(from + (to - from) * i / steps).beside(to_the_right));
  return Path(std::move(points));
}

bool Path::passes_within(double distance, const Path& other) const {
  for (const Vec a : points_) {
    for (const Vec b : other.points_) {
      if (dot(a - b, a - b) < distance * distance) return true;
    }
  }
  return false;
}

}  // namespace rasterfeed::demo
