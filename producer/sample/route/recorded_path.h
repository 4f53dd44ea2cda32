#pragma once

#include <cstdint>
#include <vector>

#include "producer/sample/route/measured_line.h"
#include "producer/sample/world/world.h"

namespace rasterfeed::routing {

/// One of the few poses that stand for a path.
struct Waypoint {
  std::uint64_t frame_row;
  Point position;
  double z;
  Point heading;      ///< A unit vector.
  double step;        ///< Metres from the waypoint before it.
  double seconds;     ///< Since the waypoint before it.
  bool is_reversing;  ///< Whether it was reached by backing up.
};

/// A track's path, with a waypoint every few metres. So standing in a queue counts for nothing, and the frame rate for
/// little.
struct RecordedPath {
  /// Until the next waypoint, a track stays within this many metres of the last.
  static constexpr double most_straying = 4;

  /// `recording` has no edits. `track` is `no_track` for an ego that is not among the agents. A track that is no
  /// vehicle and no cycle gets no waypoints.
  void read(const World& recording, std::uint32_t track);

  std::vector<Waypoint> waypoints;
  bool is_cycle = false;
  bool may_be_parked = false;  ///< Whether it goes nowhere, and is not the ego.
};

}  // namespace rasterfeed::routing
