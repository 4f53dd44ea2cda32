#pragma once

#include "producer/sample/world/feature_map.h"

/// Lines with evenly spaced points, made as l5kit makes them.
namespace rasterfeed {

/// A run of points that owns its memory. A z is NaN where the source has none.
struct Line {
  Polyline view() const { return {x, y, z}; }
  void resize(std::size_t count) {
    x.resize(count);
    y.resize(count);
    z.resize(count);
  }

  std::vector<double> x, y, z;
};

double length_of(const Polyline& line);

/// Makes `count` points, at least two, that are equally far apart along a line that has at least one.
void resample(const Polyline& line, std::size_t count, Line& resampled);

/// What a lane has of its three lines. The others are empty.
struct RawLane {
  RawLane(const FeatureMap& map, std::uint32_t lane);

  bool has_boundaries() const { return !left.empty() && !right.empty(); }
  bool has_middle() const { return has_boundaries() || !centre.empty(); }

  Polyline centre, left, right;
};

struct LaneLines {
  /// The middle is the lane's own centre line, or else lies halfway between its boundaries. The lane must have one.
  void resample_from(const RawLane& lane, std::size_t count);

  Line left, right, middle;  ///< The boundaries are empty unless the lane has both.

 private:
  Line halfway_;
};

}  // namespace rasterfeed
