#pragma once

#include <optional>

#include "producer/sample/route/route_line.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed::routing {

/// Builds the line of the subject's recorded route, up to at least `metres` ahead of the subject if it is that long.
/// Returns how far along that line the subject is, or nullopt if it has no route.
///
/// Edits to the World move the subject along its route, but never change the route.
std::optional<double> follow_recorded_route(const World& world, const Subject& subject, double metres, LaneGraph& graph,
                                            RouteLine& route);

}  // namespace rasterfeed::routing
