#include "producer/sample/layers/route_band.h"

#include <vector>

#include "producer/sample/route/measured_line.h"
#include "producer/sample/route/route.h"

namespace rasterfeed {

void add_route_band(const View& view, Colour colour, ShapeList& list) {
  using namespace routing;
  constexpr double half_width = 1.5;
  constexpr std::size_t most_corners = 64;
  // A route that turns round at the picture's farthest corner comes back to the subject after twice that distance.
  const double farthest =
      half_diagonal(view.config) / view.augmentation.scale + norm(view.centre - view.subject.state.position);
  const RouteAhead route = route_ahead(view, 2 * farthest);
  if (route.length <= 0) return;
  const std::span<const LinePoint> line = route.line;
  const auto to_the_left = [&](std::size_t i) {
    const Point along = line[i].direction + line[i > 0 ? i - 1 : 0].direction;
    return Point{-along.y, along.x} * (half_width / std::max(norm(along), 1e-9));
  };
  // A polygon is empty where it overlaps itself, so the band is made of stretches that turn too little for that.
  static thread_local std::vector<Point> outline;
  for (std::size_t first = 0, last = 1; last < line.size(); first = last++) {
    while (last + 1 < line.size() && last - first < most_corners &&
           dot(line[first].direction, line[last].direction) > 0.7) {
      ++last;
    }
    outline.clear();
    for (std::size_t i = first; i <= last; ++i) outline.push_back(line[i].position + to_the_left(i));
    for (std::size_t i = last + 1; i-- > first;) outline.push_back(line[i].position - to_the_left(i));
    list.add_made(Form::area, colour, outline, false);
  }
}

}  // namespace rasterfeed
