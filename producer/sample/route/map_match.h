#pragma once

#include <cstdint>
#include <vector>

#include "producer/sample/route/lane_graph.h"
#include "producer/sample/route/recorded_path.h"

namespace rasterfeed::routing {

/// Where a waypoint lies on the map.
struct Match {
  bool is_on_lane() const { return lane != no_feature; }

  std::uint32_t lane = no_feature;
  double metres = 0;  ///< Along the lane.
};

/// How far along successors a vehicle may have gone, if its waypoints are so many metres apart.
inline double reach_of_step(double metres) { return 1.6 * metres + 3; }

/// Gives each waypoint a lane, or none, so that the path as a whole is the likeliest. So a waypoint that lies on
/// several lanes, as in a junction, gets the one that leads to where the path goes later.
void match_to_map(const RecordedPath& path, LaneGraph& graph, std::vector<Match>& matches);

}  // namespace rasterfeed::routing
