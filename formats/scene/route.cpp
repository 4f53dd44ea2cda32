// Writes the route's line, and marks its lanes among the polylines.
#include "producer/sample/route/route.h"

#include <algorithm>

#include "formats/scene/writers.h"

namespace rasterfeed::scene {
namespace {

template <typename Real>
void write_route_line(const Sample& sample, const RouteAhead& route, double spacing) {
  const Keys& keys = sample.keys;
  Real* const points = keys.route_points.as<Real>().in(sample.record);
  for (int i = 0; i < keys.settings.route_points && route.has_line() && i * spacing <= route.length; ++i) {
    const auto [x, y] = route.at(i * spacing).position;
    sample.frame.write_position(x, y, points + 2 * i);
    sample.record.values(keys.route_valid)[i] = true;
  }
}

}  // namespace

void write_route(const Sample& sample, const ChosenPolylines* polylines) {
  const Keys& keys = sample.keys;
  const Settings& settings = keys.settings;
  if (!sample.record.has(keys.route)) return;
  const double spacing = settings.route_resample;
  const RouteAhead route = route_ahead(sample.view, (settings.route_points - 1) * spacing);
  (settings.frame == Frame::world ? write_route_line<double> : write_route_line<float>)(sample, route, spacing);
  for (std::size_t row = 0; polylines != nullptr && row < polylines->size(); ++row) {
    const std::uint32_t feature = polylines->line_at(row).feature;
    keys.map_on_route.in(sample.record)[row] = std::ranges::find(route.lanes, feature) != route.lanes.end();
  }
}

}  // namespace rasterfeed::scene
