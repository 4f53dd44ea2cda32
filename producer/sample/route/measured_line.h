#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "producer/sample/route/line_point.h"

namespace rasterfeed::routing {

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(Point a, double factor) { return {a.x * factor, a.y * factor}; }
inline double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
inline double cross(Point a, Point b) { return a.x * b.y - a.y * b.x; }
inline double norm(Point a) { return std::sqrt(dot(a, a)); }
inline Point direction_of(double yaw) { return {std::cos(yaw), std::sin(yaw)}; }

/// The place so many metres along a line's corners, or else its nearer end. There must be a corner.
LinePoint point_at(std::span<const LinePoint> corners, double metres);

/// A line whose corners know how far along it they lie. Lengths are measured on the ground, without heights.
class MeasuredLine {
 public:
  void clear() { corners_.clear(); }
  /// Ignores a point within a millimetre of the last one, since that step would have no direction.
  void append(Point position, double z);

  std::span<const LinePoint> corners() const { return corners_; }
  /// The members below need a line that has a corner.
  double length() const { return corners_.back().metres; }
  const LinePoint& front() const { return corners_.front(); }
  const LinePoint& back() const { return corners_.back(); }
  LinePoint at(double metres) const { return point_at(corners_, metres); }

  LinePoint nearest(Point point) const;

  struct Place {
    double metres;
    double distance;
    double cost;  ///< The distance, and more for a place that faces another way or is far from the expected one.
  };
  /// Where a vehicle is on a line that may pass it more than once, as after a U-turn or on a second lap.
  Place locate(Point position, Point heading, double expected_metres) const;

 private:
  std::vector<LinePoint> corners_;
};

}  // namespace rasterfeed::routing
