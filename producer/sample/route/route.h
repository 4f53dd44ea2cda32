#pragma once

#include <cstdint>
#include <span>

#include "common/config/store_needs.h"
#include "producer/sample/route/line_point.h"
#include "producer/sample/world/view.h"

/// A *route* is the lanes that a subject is to follow. It is the one that the source states, and otherwise the
/// subject's recorded path, matched to the map. It comes from the future, so whatever shows it has the role of goal.
namespace rasterfeed {

/// A route needs no particular frames of its World, because it reads the recording through the World's reader.
inline constexpr StoreNeeds route_needs{.features = true, .details = true};
inline constexpr double most_route_metres = 2000;

/// What lies ahead of a subject on its route. Without a route, it has no lanes and no line.
struct RouteAhead {
  bool has_line() const { return !line.empty(); }
  /// The centre line, from 0 metres beside the subject up to `length`. There must be a line.
  LinePoint at(double metres) const;

  /// Rows of the FeatureMap, in driving order. A stated route may also have lanes beside those of its line.
  std::span<const std::uint32_t> lanes = {};
  std::span<const LinePoint> line = {};  ///< Its corners, of which there are at least two. The first is at 0 metres.
  double length = 0;
};

/// The next `metres` of the subject's route, or less if the route or the map ends. The result is valid until this
/// thread's next call.
RouteAhead route_ahead(const World& world, const Subject& subject, double metres);
inline RouteAhead route_ahead(const View& view, double metres) { return route_ahead(view.world, view.subject, metres); }

}  // namespace rasterfeed
