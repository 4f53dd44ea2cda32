// Waymo gives no road area, only road edges with the road on their left. Those do not close into polygons, because each
// map is cut out of a city. So every edge gets a strip on its left that reaches past the middle of the road.
//
// Points are set along the edges, a few metres apart. At each, the largest disc that touches the edge there from the
// left, and holds no other such point, lies wholly on the road, and its centre is on the road's middle. The strip ends
// a little past that centre. An edge that is missing or wrong thus spoils only its own
// surroundings, where closing the edges into polygons could flood a whole block.
#include "producer/sample/layers/road_strips.h"

#include <cmath>

#include "common/base/fail.h"
#include "producer/sample/layers/kerb.h"

namespace rasterfeed {
namespace {

/// The radius of a large junction. An edge with nothing opposite within this disc gets a strip of `unopposed_depth`.
constexpr float largest_radius = 22;
constexpr float unopposed_depth = 10;
/// A strip reaches past the disc's centre by half the radius, but by no more than this.
constexpr float most_overlap = 5;
constexpr float most_depth = largest_radius + most_overlap;
/// A disc may cut this far into an edge, so that small bends do not shrink it.
constexpr float slack_metres = 0.3F;
/// An edge's strip may reach the picture, and another edge may limit that strip.
constexpr double road_edge_reach_metres = most_depth + 2 * largest_radius;
constexpr std::size_t most_kerb_points = 1 << 17;

/// Where an edge turns away from the road, one strip would cut the corner, so a fan of normals goes round it.
bool needs_fan(Point before, Point after) {
  return before.x * after.x + before.y * after.y < 0.9 && before.x * after.y - before.y * after.x <= 0;
}

/// Goes on from the last point's normal.
void add_fan(Point after, Kerb& kerb) {
  constexpr double most_radians = 0.4;
  const Point corner{kerb.x.back(), kerb.y.back()};
  const Point before = kerb.normals.back();
  const double angle = std::acos(std::clamp(before.x * after.x + before.y * after.y, -1.0, 1.0));
  const int steps = static_cast<int>(angle / most_radians) + 1;
  for (int step = 1; step <= steps; ++step) {
    const double cosine = std::cos(angle * step / steps);
    const double sine = std::sin(angle * step / steps);
    kerb.add(corner, {before.x * cosine + before.y * sine, before.y * cosine - before.x * sine}, true);
  }
}

Point halfway_normal(Point before, Point after) {
  const Point sum{before.x + after.x, before.y + after.y};
  const double length = std::sqrt(sum.x * sum.x + sum.y * sum.y);
  return length > 1e-6 ? Point{sum.x / length, sum.y / length} : before;
}

/// Adds the part of the line from `a` to `b` that is within `reach` of the origin.
void add_kerb_segment(Point a, Point b, double reach, double spacing, Kerb& kerb, std::optional<Point>& last_end) {
  const double length = std::sqrt((b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y));
  if (!(length > 1e-3)) return;
  const Point along{(b.x - a.x) / length, (b.y - a.y) / length};
  const Point normal{-along.y, along.x};
  const double steps = std::ceil(length / spacing);
  const double nearest = -(a.x * along.x + a.y * along.y);
  const double first = std::max(std::floor((nearest - reach) / length * steps), 0.0);
  const double last = std::min(std::ceil((nearest + reach) / length * steps), steps);
  if (first >= last || std::abs(a.x * normal.x + a.y * normal.y) > reach) return;

  const Point stride{(b.x - a.x) / steps, (b.y - a.y) / steps};
  const auto point_at = [&](double step) {
    return step == steps ? b : Point{a.x + stride.x * step, a.y + stride.y * step};
  };
  if (first != 0 || last_end != a) {
    kerb.add(point_at(first), normal, false);
  } else if (needs_fan(kerb.normals.back(), normal)) {
    add_fan(normal, kerb);
  } else {
    kerb.normals.back() = halfway_normal(kerb.normals.back(), normal);
  }
  for (int step = 1; step <= last - first; ++step) kerb.add(point_at(first + step), normal, true);
  last_end = point_at(last);
}

/// One edge may go on where another ends, or where it began itself. A wedge would stay open between their strips.
void join_kerb_ends(Kerb& kerb) {
  static thread_local std::vector<std::pair<std::pair<float, float>, std::size_t>> starts;
  starts.clear();
  for (std::size_t i = 0; i < kerb.size(); ++i) {
    if (kerb.joins[i] == 0) starts.push_back({{kerb.x[i], kerb.y[i]}, i});
  }
  std::ranges::sort(starts);
  for (std::size_t i = 0, count = kerb.size(); i < count; ++i) {
    if (i + 1 < count && kerb.joins[i + 1] != 0) continue;
    const std::pair end{kerb.x[i], kerb.y[i]};
    const auto next = std::ranges::lower_bound(starts, std::pair{end, std::size_t{0}});
    if (next == starts.end() || next->first != end) continue;
    const Point before = kerb.normals[i];
    const Point after = kerb.normals[next->second];
    if (needs_fan(before, after)) {
      kerb.add({end.first, end.second}, before, false);
      add_fan(after, kerb);
    } else {
      kerb.normals[i] = kerb.normals[next->second] = halfway_normal(before, after);
    }
  }
}

/// Finds the depths for one group of points, with one SIMD lane for each point.
void find_strip_depths(const KerbIndex& index, std::size_t first, Kerb& kerb) {
  constexpr std::size_t group = KerbIndex::group;
  using Floats = float __attribute__((vector_size(group * sizeof(float))));
  // A disc's curvature is one over its radius. It needs no test for points that lie behind the edge.
  Floats x{}, y{}, normal_x{}, normal_y{}, curvatures{};
  for (std::size_t i = 0; i < group; ++i) {
    const Point normal = kerb.normals[std::min(first + i, kerb.size() - 1)];
    x[i] = kerb.x[first + i];
    y[i] = kerb.y[first + i];
    normal_x[i] = static_cast<float>(normal.x);
    normal_y[i] = static_cast<float>(normal.y);
    curvatures[i] = 1 / largest_radius;
  }
  // Most discs are made small by points nearby, and then no farther point can lie in them.
  constexpr Bounds nowhere{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  Bounds searched = nowhere;
  for (const float most_radius : {largest_radius / 2, largest_radius}) {
    Bounds discs = nowhere;
    for (std::size_t i = 0; i < group; ++i) {
      const float radius = std::min(1 / curvatures[i], most_radius);
      if (most_radius == largest_radius && radius <= largest_radius / 2) continue;
      const Point centre{x[i] + normal_x[i] * radius, y[i] + normal_y[i] * radius};
      discs = KerbIndex::joined(discs, {centre.x - radius, centre.y - radius, centre.x + radius, centre.y + radius});
    }
    if (discs.min_x > discs.max_x) break;
    index.for_each_group(discs, std::exchange(searched, discs), [&](std::size_t other) {
      for (std::size_t j = other; j < other + group; ++j) {
        const Floats dx = kerb.x[j] - x;
        const Floats dy = kerb.y[j] - y;
        const Floats through = 2 * (dx * normal_x + dy * normal_y - slack_metres) / (dx * dx + dy * dy + 1e-6F);
        curvatures = through > curvatures ? through : curvatures;
      }
    });
  }
  for (std::size_t i = 0; i < group; ++i) {
    const float radius = 1 / curvatures[i];
    const bool is_opposed = curvatures[i] > 1 / largest_radius;
    kerb.depths[first + i] = is_opposed ? radius + std::min(radius / 2, most_overlap) : unopposed_depth;
  }
}

Point strip_end(const Kerb& kerb, std::size_t i) {
  return {kerb.x[i] + kerb.normals[i].x * kerb.depths[i], kerb.y[i] + kerb.normals[i].y * kerb.depths[i]};
}

/// A fill leaves out what it covers twice. So a polygon ends where the strip would fold over, or has turned far.
bool strip_goes_on(const Kerb& kerb, std::size_t first, std::size_t next) {
  constexpr std::size_t most_points = 32;
  const auto unfolded = [&kerb](std::size_t to) {
    const Point a = strip_end(kerb, to - 1);
    const Point b = strip_end(kerb, to);
    const auto ahead = [&](Point normal) { return (b.x - a.x) * normal.y - (b.y - a.y) * normal.x > 0; };
    return ahead(kerb.normals[to - 1]) && ahead(kerb.normals[to]);
  };
  const double alike = kerb.normals[first].x * kerb.normals[next].x + kerb.normals[first].y * kerb.normals[next].y;
  return kerb.joins[next] != 0 && next - first < most_points && alike > 0 && unfolded(next - 1) && unfolded(next);
}

}  // namespace

void add_road_strips(const World& world, Point centre, double reach, Colour colour, ShapeList& list) {
  const MapArrays& map = world.map();
  const double spacing = std::max(3.0, 1 / list.pixels_a_metre());
  static thread_local Kerb kerb;
  kerb.clear();
  std::optional<Point> last_end;
  for (const std::uint32_t edge : world.shapes_near(centre, reach + road_edge_reach_metres)) {
    if (map.kinds[edge] != ShapeKind::road_edge) continue;
    const Rows points = world.points_of(edge);
    const auto point = [&](std::uint64_t i) { return Point{map.x[i] - centre.x, map.y[i] - centre.y}; };
    for (std::uint64_t i = points.begin + 1; i < points.end; ++i) {
      add_kerb_segment(point(i - 1), point(i), reach + road_edge_reach_metres, spacing, kerb, last_end);
      if (kerb.size() <= most_kerb_points) continue;
      fail_input(
          "{}: the road edges around ({:.0f}, {:.0f}) have over {} points, too many for road_area; lower the "
          "area of the raster",
          map.name, centre.x, centre.y, most_kerb_points);
    }
  }
  if (kerb.size() == 0) return;
  join_kerb_ends(kerb);
  static thread_local KerbIndex index;
  index.build(kerb);
  // Points whose strips cannot reach the picture keep a depth of 0.
  kerb.depths.assign(kerb.x.size(), 0);
  const double margin = most_depth + spacing;
  for (std::size_t first = 0; first < kerb.size(); first += KerbIndex::group) {
    const auto [min_x, min_y, max_x, max_y] = index.bounds_of_group(first);
    const bool misses = list.misses(
        {centre.x + min_x - margin, centre.y + min_y - margin, centre.x + max_x + margin, centre.y + max_y + margin});
    if (!misses) find_strip_depths(index, first, kerb);
  }

  static thread_local std::vector<Point> polygon;
  for (std::size_t first = 0, last = 1; last < kerb.size(); first = last++) {
    if (kerb.joins[last] == 0 || kerb.depths[last] == 0) continue;
    while (last + 1 < kerb.size() && strip_goes_on(kerb, first, last + 1)) ++last;
    polygon.clear();
    for (std::size_t i = first; i <= last; ++i) polygon.push_back({kerb.x[i], kerb.y[i]});
    for (std::size_t i = last + 1; i-- > first;) polygon.push_back(strip_end(kerb, i));
    for (Point& corner : polygon) corner = {corner.x + centre.x, corner.y + centre.y};
    list.add_made(Form::area, colour, polygon, false);
  }
}

}  // namespace rasterfeed
