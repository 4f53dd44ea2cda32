#pragma once

#include "common/store/store.h"

namespace rasterfeed {

/// A place on a line, in the world frame.
struct LinePoint {
  Point position;
  double z;         ///< NaN where the map has no heights.
  Point direction;  ///< A unit vector, in which the line goes on.
  double metres;    ///< Along the line.
};

}  // namespace rasterfeed
