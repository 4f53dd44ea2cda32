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

inline double distance_from_segment(Point point, Point a, Point b) {
  const double square = (b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y);
  const double along = (point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y);
  const double share = square > 0 ? std::clamp(along / square, 0.0, 1.0) : 0;
  return distance_between(point, {a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share});
}

}  // namespace rasterfeed::rules
