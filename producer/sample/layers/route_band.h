#pragma once

#include "producer/sample/world/view.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Adds the route ahead of the subject to the list's latest layer, as a band around the route's centre line.
void add_route_band(const View& view, Colour colour, ShapeList& list);

}  // namespace rasterfeed
