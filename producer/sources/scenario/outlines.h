#pragma once

#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

using Outline = std::vector<Point>;

/// What is drawn of a map's feature, before it is thinned or cut.
struct ScenarioShape {
  std::string name = {};  ///< For messages.
  ShapeKind kind = ShapeKind::lane;
  std::vector<Point> points = {};  ///< For a lane, its left boundary.
  std::vector<Point> right = {};   ///< Only for a lane. It should run the same way as the left one.
};

/// No point of a line is further than this many metres from what is stored.
inline constexpr double thinning_tolerance = 0.05;
/// Lines and lanes are cut about this often, so that the parts out of view are not drawn.
inline constexpr double piece_metres = 40;

bool is_line(ShapeKind kind);
/// A shape, or a lane's boundary, with fewer points than this is refused.
std::size_t least_points(ShapeKind kind);

/// Positive if the ring runs anticlockwise.
double signed_area(const Outline& ring);

/// Whether a lane's boundaries run against each other. Drawn as they are, they would make a bow tie.
bool has_opposed_boundaries(const ScenarioShape& shape);

/// Reverses one boundary of such a lane, chosen so that the left boundary lies left of the direction of travel.
ScenarioShape with_one_boundary_turned(ScenarioShape lane);

/// A shape as the store holds it: a polygon whole, a line thinned and cut, a lane resampled and cut.
std::vector<Outline> outlines_of(const ScenarioShape& shape);

}  // namespace rasterfeed
