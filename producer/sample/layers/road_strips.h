#pragma once

#include "producer/sample/world/world.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Fills the road that lies on the left of the map's road edges, within `reach` of the picture's centre.
void add_road_strips(const World& world, Point centre, double reach, Colour colour, ShapeList& list);

}  // namespace rasterfeed
