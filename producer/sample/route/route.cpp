#include "producer/sample/route/route.h"

#include <algorithm>
#include <vector>

#include "producer/sample/route/recorded_route.h"
#include "producer/sample/route/stated_route.h"

namespace rasterfeed {

LinePoint RouteAhead::at(double metres) const { return routing::point_at(line, metres); }

RouteAhead route_ahead(const World& world, const Subject& subject, double metres) {
  using namespace routing;
  static thread_local LaneGraph graph;
  static thread_local RouteLine route;
  static thread_local StatedRoute stated;
  static thread_local std::vector<std::uint32_t> lanes;
  static thread_local std::vector<LinePoint> line;
  metres = std::min(metres, most_route_metres);
  graph.use(world.features());
  const bool is_stated = stated.find(world, subject, metres, graph);
  const std::optional<double> start = is_stated ? stated.follow(world, subject, metres, graph, route)
                                                : follow_recorded_route(world, subject, metres, graph, route);
  if (!start) return {};

  const double length = std::min(metres, route.line().length() - *start);
  lanes.clear();
  if (is_stated) {
    stated.list_lanes(route, *start, metres, graph, lanes);
  } else {
    for (const RouteLine::Stretch& stretch : route.stretches_within(*start, *start + length)) {
      if (std::ranges::count(lanes, stretch.lane) == 0) lanes.push_back(stretch.lane);
    }
  }
  line.assign(1, route.line().at(*start));
  for (const LinePoint& corner : route.line().corners()) {
    if (corner.metres > *start && corner.metres < *start + length) line.push_back(corner);
  }
  line.push_back(route.line().at(*start + length));
  for (LinePoint& corner : line) corner.metres -= *start;
  return {lanes, line, length};
}

}  // namespace rasterfeed
