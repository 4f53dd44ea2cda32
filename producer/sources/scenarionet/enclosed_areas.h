#pragma once

#include <functional>

#include "producer/sources/scenario/outlines.h"

namespace rasterfeed {

struct EnclosedAreas {
  std::vector<MapFeature> areas;
  std::vector<bool> lies_on_the_right;  ///< For each ring, the side on which the area lies.
};

/// The area that closed lines enclose, where a line within another is a hole. The lines must not cross. The area is cut
/// into pieces of about 100 m, so that a sample draws only those that it sees. They are derived drivable areas.
///
/// `spend` is told of the work, in points, and may end it by throwing.
EnclosedAreas areas_enclosed_by(std::vector<Outline> rings, const std::function<void(std::uint64_t)>& spend);

}  // namespace rasterfeed
