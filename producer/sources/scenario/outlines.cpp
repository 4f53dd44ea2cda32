#include "producer/sources/scenario/outlines.h"

#include <algorithm>
#include <cmath>

#include "common/base/limits.h"

namespace rasterfeed {
namespace {

double distance(Point a, Point b) { return std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)); }

Point between(Point a, Point b, double share) { return {a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share}; }

double distance_to_segment(Point point, Point a, Point b) {
  const double square = (b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y);
  const double along = (point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y);
  return distance(point, between(a, b, square > 0 ? std::clamp(along / square, 0.0, 1.0) : 0));
}

/// Douglas-Peucker simplification. Appends the remaining points to `kept`, which has the first one already.
void thin(std::span<const Point> line, Outline& kept) {
  std::size_t furthest = 0;
  double most = thinning_tolerance;
  const Point along{line.back().x - line.front().x, line.back().y - line.front().y};
  const double squared_length = along.x * along.x + along.y * along.y;
  for (std::size_t i = 1; i + 1 < line.size(); ++i) {
    // Most points are plainly nearer than `most`, which shows without a division or a root. The margin covers rounding.
    const Point from{line[i].x - line.front().x, line[i].y - line.front().y};
    const double ahead = from.x * along.x + from.y * along.y;
    const double aside = from.x * along.y - from.y * along.x;
    const double safe = most - 1e-5;
    if (ahead > 0 && ahead < squared_length && aside * aside < safe * safe * squared_length) continue;
    if (const double off = distance_to_segment(line[i], line.front(), line.back()); off > most) {
      most = off;
      furthest = i;
    }
  }
  if (furthest == 0) return kept.push_back(line.back());
  thin(line.first(furthest + 1), kept);
  thin(line.subspan(furthest), kept);
}

std::vector<Outline> cut_line(std::span<const Point> line) {
  constexpr std::size_t most_steps = 256;  // Bounds the thinning's depth and time.
  std::vector<Outline> pieces;
  while (line.size() > 1) {
    std::size_t last = 0;
    for (double length = 0; length < piece_metres && last < std::min(line.size() - 1, most_steps); ++last) {
      length += distance(line[last], line[last + 1]);
    }
    pieces.push_back({line[0]});
    thin(line.first(last + 1), pieces.back());
    line = line.subspan(last);
  }
  return pieces;
}

/// Finds the point at a given share of a line's length.
class Ruler {
 public:
  explicit Ruler(std::span<const Point> line) : line_(line), marks_{0} {
    for (std::size_t i = 1; i < line.size(); ++i) marks_.push_back(marks_.back() + distance(line[i - 1], line[i]));
  }

  double length() const { return marks_.back(); }
  Point at(double share) const {
    const double along = share * length();
    const std::size_t next = std::ranges::upper_bound(marks_, along) - marks_.begin();
    if (next == marks_.size()) return line_.back();
    return between(line_[next - 1], line_[next], (along - marks_[next - 1]) / (marks_[next] - marks_[next - 1]));
  }

 private:
  std::span<const Point> line_;
  std::vector<double> marks_;
};

std::vector<Outline> cut_lane(const ScenarioShape& lane) {
  constexpr double most_metres = 100'000;
  constexpr std::size_t steps = boundary_points - 1;
  const Ruler left(lane.points);
  const Ruler right(lane.right);
  const double length = std::max(left.length(), right.length());
  if (length > most_metres) fail_input("{} is {:.0f} m long, and the limit is {} m", lane.name, length, most_metres);
  std::vector<Outline> pieces(static_cast<std::size_t>(length / piece_metres) + 1, Outline(2 * boundary_points));
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    for (std::size_t i = 0; i <= steps; ++i) {
      const double share = static_cast<double>(piece * steps + i) / static_cast<double>(pieces.size() * steps);
      pieces[piece][i] = left.at(share);
      pieces[piece][2 * boundary_points - 1 - i] = right.at(share);
    }
  }
  return pieces;
}

Outline open_polygon(const ScenarioShape& shape) {
  Outline corners = shape.points;
  if (corners.front() == corners.back()) corners.pop_back();
  if (corners.size() > limits::points_a_shape) {
    fail_input("{} has {} points, and a polygon's limit is {}", shape.name, corners.size(), limits::points_a_shape);
  }
  return corners;
}

}  // namespace

bool is_line(ShapeKind kind) {
  return kind == ShapeKind::lane_centre || kind == ShapeKind::road_line || kind == ShapeKind::road_edge;
}

std::size_t least_points(ShapeKind kind) { return kind == ShapeKind::lane || is_line(kind) ? 2 : 3; }

// Points at equal shares of the two lengths face each other across a correct lane. Paired from opposite ends, their
// links cross, and crossing links are longer. The ends alone would mislead on a U-turn or a closed loop.
bool has_opposed_boundaries(const ScenarioShape& shape) {
  constexpr int steps = 16;
  constexpr double rounding_metres = 1e-6;
  if (shape.kind != ShapeKind::lane || shape.points.size() < 2 || shape.right.size() < 2) return false;
  const Ruler left(shape.points);
  const Ruler right(shape.right);
  double as_given = 0;
  double turned = 0;
  for (int step = 0; step <= steps; ++step) {
    const double share = static_cast<double>(step) / steps;
    as_given += distance(left.at(share), right.at(share));
    turned += distance(left.at(share), right.at(1 - share));
  }
  return turned + rounding_metres < as_given;
}

double signed_area(const Outline& ring) {
  double twice = 0;
  for (std::size_t i = 2; i < ring.size(); ++i) {
    twice +=
        (ring[i - 1].x - ring[0].x) * (ring[i].y - ring[0].y) - (ring[i - 1].y - ring[0].y) * (ring[i].x - ring[0].x);
  }
  return twice / 2;
}

ScenarioShape with_one_boundary_turned(ScenarioShape lane) {
  // As they are, the left boundary and then the right one go once round the lane. They go clockwise if the left one
  // runs in the direction of travel.
  Outline ring = lane.points;
  ring.insert(ring.end(), lane.right.begin(), lane.right.end());
  std::ranges::reverse(signed_area(ring) <= 0 ? lane.right : lane.points);
  return lane;
}

std::vector<Outline> outlines_of(const ScenarioShape& shape) {
  const bool is_lane = shape.kind == ShapeKind::lane;
  const std::size_t points = is_lane ? std::min(shape.points.size(), shape.right.size()) : shape.points.size();
  if (points < least_points(shape.kind)) {
    fail_input("{} has {} points, and needs {}", shape.name, points, least_points(shape.kind));
  }
  if (is_lane) return cut_lane(shape);
  return is_line(shape.kind) ? cut_line(shape.points) : std::vector<Outline>(1, open_polygon(shape));
}

}  // namespace rasterfeed
