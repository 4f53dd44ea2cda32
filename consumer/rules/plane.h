#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "common/store/store.h"

/// The plane geometry that the rules of the road share.
namespace rasterfeed::rules {

/// Front left, front right, rear right and rear left, which is clockwise.
using Corners = std::array<Point, 4>;

inline Corners corners_of(Point centre, double cosine, double sine, double length, double width) {
  const double ahead = length / 2;
  const double aside = width / 2;
  const auto [x, y] = centre;
  return {{{x + ahead * cosine - aside * sine, y + ahead * sine + aside * cosine},
           {x + ahead * cosine + aside * sine, y + ahead * sine - aside * cosine},
           {x - ahead * cosine + aside * sine, y - ahead * sine - aside * cosine},
           {x - ahead * cosine - aside * sine, y - ahead * sine + aside * cosine}}};
}

inline double distance_between(Point a, Point b) {
  return std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/// Positive on the left of the line from `a` to `b`. It is the distance from that line, times the line's length.
template <typename Real = double>
Real leftness(Point point, Point a, Point b) {
  return (Real{b.x} - a.x) * (Real{point.y} - a.y) - (Real{b.y} - a.y) * (Real{point.x} - a.x);
}

struct OnSegment {
  double share;  ///< Of the way from the segment's start to its end.
  double squared_distance;
};

inline OnSegment nearest_on_segment(Point point, Point a, Point b) {
  const double square = (b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y);
  const double along = (point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y);
  // Most segments are nearest at one of their ends, which needs no division.
  const double share = along <= 0 ? 0 : along >= square ? 1 : along / square;
  const double x = point.x - (a.x + (b.x - a.x) * share);
  const double y = point.y - (a.y + (b.y - a.y) * share);
  return {share, x * x + y * y};
}

inline double distance_from_segment(Point point, Point a, Point b) {
  return std::sqrt(nearest_on_segment(point, a, b).squared_distance);
}

}  // namespace rasterfeed::rules
