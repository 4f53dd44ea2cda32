#include "producer/sources/scenarionet/enclosed_areas.h"

#include <algorithm>

#include "producer/sources/store/store_rows.h"

// A ring's last point is not its first again. Once the rings are oriented, the area lies on the left of each: an outer
// ring runs anticlockwise, and a hole clockwise.
namespace rasterfeed {
namespace {

using Rings = std::vector<Outline>;
using Spend = std::function<void(std::uint64_t)>;

bool has_area(const Outline& ring) { return ring.size() >= 3; }

/// Rings may touch at a corner, so the middle of an edge stands for `inner`.
bool encloses(const Outline& outer, const Outline& inner, const Spend& spend) {
  spend(1 + outer.size() / 16);
  const Point point{(inner[0].x + inner[1].x) / 2, (inner[0].y + inner[1].y) / 2};
  bool is_inside = false;
  for (Point from = outer.back(); const Point to : outer) {
    const bool passes = (from.y > point.y) != (to.y > point.y);
    if (passes && point.x < from.x + (to.x - from.x) * (point.y - from.y) / (to.y - from.y)) is_inside = !is_inside;
    from = to;
  }
  return is_inside;
}

/// Returns which rings it reversed.
std::vector<bool> orient(Rings& rings, const Spend& spend) {
  std::vector<bool> turned;
  for (Outline& ring : rings) {
    const auto is_around = [&](const Outline& other) {
      return &other != &ring && has_area(other) && encloses(other, ring, spend);
    };
    const bool is_hole = has_area(ring) && std::ranges::count_if(rings, is_around) % 2 == 1;
    turned.push_back((signed_area(ring) < 0) != is_hole);
    if (turned.back()) std::ranges::reverse(ring);
  }
  return turned;
}

/// A line across the plane: where the coordinate `across` has the value `at`.
struct Cut {
  double Point::*across;
  double Point::*along;
  double at;
};

/// The rings of the part of the area that lies on one side of the cut.
Rings part_beside(const Rings& rings, Cut cut, bool below) {
  const auto is_kept = [&](Point point) { return (point.*cut.across < cut.at) == below; };
  Rings whole, chains;  // A chain enters this side at its first point, and leaves it at its last.
  for (const Outline& ring : rings) {
    const std::size_t start = std::ranges::find_if_not(ring, is_kept) - ring.begin();
    if (start == ring.size()) whole.push_back(ring);
    for (std::size_t i = 0; start < ring.size() && i < ring.size(); ++i) {
      const Point from = ring[(start + i) % ring.size()];
      const Point to = ring[(start + i + 1) % ring.size()];
      if (is_kept(from) != is_kept(to)) {
        const double share = (cut.at - from.*cut.across) / (to.*cut.across - from.*cut.across);
        if (is_kept(to)) chains.emplace_back();
        chains.back().push_back({from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share});
      }
      if (is_kept(to)) chains.back().push_back(to);
    }
  }
  // Each stretch of the cut that lies in the area joins one chain's end to another's start. The stretches do not
  // overlap, so the nth end along the cut belongs to the nth start.
  std::ranges::sort(chains, {}, [&cut](const Outline& chain) { return chain.front().*cut.along; });
  std::vector<std::size_t> by_end(chains.size()), next(chains.size());
  for (std::size_t i = 0; i < chains.size(); ++i) by_end[i] = i;
  std::ranges::sort(by_end, {}, [&](std::size_t chain) { return chains[chain].back().*cut.along; });
  for (std::size_t i = 0; i < chains.size(); ++i) next[by_end[i]] = i;
  for (std::size_t first = 0; first < chains.size(); ++first) {
    if (!chains[first].empty()) whole.emplace_back();
    for (std::size_t chain = first; !chains[chain].empty(); chain = next[chain]) {
      whole.back().insert(whole.back().end(), chains[chain].begin(), chains[chain].end());
      chains[chain].clear();
    }
  }
  return whole;
}

/// Gives each hole to the smallest outer ring around it.
void add_polygons(const Rings& rings, const Spend& spend, std::vector<MapFeature>& areas) {
  std::vector<std::pair<double, const Outline*>> by_area;
  for (const Outline& ring : rings) by_area.emplace_back(signed_area(ring), &ring);
  std::ranges::sort(by_area);
  const std::size_t first = areas.size();
  for (const auto& [area, ring] : by_area) {
    if (area <= 0) continue;
    areas.push_back({.name = "the drivable area",
                     .feature = {.kind = FeatureKind::drivable_area},
                     .parts = {{PartRole::outline, *ring}},
                     .is_derived = true});
  }
  for (const auto& [area, ring] : by_area) {
    for (std::size_t outer = first; area < 0 && outer < areas.size(); ++outer) {
      if (!encloses(areas[outer].parts[0].points, *ring, spend)) continue;
      areas[outer].parts.push_back({PartRole::hole, *ring});
      break;
    }
  }
}

void add_pieces(const Rings& rings, const Spend& spend, std::vector<MapFeature>& areas) {
  constexpr double most_metres = 128;
  constexpr std::size_t few_points = 32;
  Bounds all = empty_bounds;
  std::size_t points = 0;
  for (const Outline& ring : rings) {
    points += ring.size();
    for (const auto [x, y] : ring) grow(all, x, y);
  }
  spend(points);
  const double width = all.max_x - all.min_x;
  const double height = all.max_y - all.min_y;
  const double largest = points > limits::points_a_shape ? 1 : most_metres;
  if (points <= few_points || std::max(width, height) <= largest) return add_polygons(rings, spend, areas);
  const Cut cut = width > height ? Cut{&Point::x, &Point::y, all.min_x + width / 2}
                                 : Cut{&Point::y, &Point::x, all.min_y + height / 2};
  for (const bool below : {true, false}) add_pieces(part_beside(rings, cut, below), spend, areas);
}

}  // namespace

EnclosedAreas areas_enclosed_by(std::vector<Outline> rings, const std::function<void(std::uint64_t)>& spend) {
  for (Outline& ring : rings) {
    // The ring is thinned as its line is, so that the area ends where that is drawn.
    const std::vector<Outline> pieces = outlines_of({.kind = ShapeKind::road_line, .points = std::move(ring)});
    ring.clear();
    for (const Outline& piece : pieces) ring.insert(ring.end(), piece.begin(), piece.end() - 1);
  }
  EnclosedAreas enclosed{{}, orient(rings, spend)};
  std::erase_if(rings, std::not_fn(has_area));
  add_pieces(rings, spend, enclosed.areas);
  return enclosed;
}

}  // namespace rasterfeed
