#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "producer/sample/route/recorded_path.h"
#include "producer/sample/route/route_line.h"

namespace rasterfeed::routing {

/// The lanes that a recorded path follows. It is small, so that many can be cached.
struct MatchedRoute {
  /// A part of the path that keeps to the lanes. Between two pieces, the path backs up or leaves the lanes.
  struct Piece {
    std::vector<Leg> legs;
    std::size_t first_mark, last_mark;
    /// Whether the piece ends only because the recording does. Its route then goes on along the map.
    bool is_open;
  };
  /// Where the recording was from one frame on.
  struct Mark {
    std::uint64_t frame_row;
    Point position;
    double metres;  ///< Along the legs of its piece, if it is in one.
  };

  MatchedRoute(const RecordedPath& path, LaneGraph& graph);

  std::size_t bytes() const;

  std::vector<Piece> pieces;
  std::vector<Mark> marks;  ///< One for each waypoint.
};

}  // namespace rasterfeed::routing
