#pragma once

#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// What reaches beyond a draw list's range. One of the two is set.
struct OutOfRange {
  const Box* box = nullptr;
  const Outline* outline = nullptr;
};

/// Makes the draw list of a shape list.
std::optional<OutOfRange> project(const ShapeList& shapes, DrawList& list);

/// Adds the satellite image as a layer of finished pixels.
void add_satellite(const SatelliteCrop& crop, DrawList& list);

}  // namespace rasterfeed
