#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "producer/sample/route/route_line.h"
#include "producer/sample/world/subject.h"

namespace rasterfeed::routing {

/// A route that the source or a live caller states: the lanes that a subject may use, some of which may lie side by
/// side. Its line begins in the subject's present lane and changes lanes only where it must. It never reads the
/// recording, so a live sample equals a stored one.
class StatedRoute {
 public:
  /// Returns whether the subject has such a route, even an empty one. Call this before the other members.
  bool find(const World& world, const Subject& subject, double metres, LaneGraph& graph);

  /// Like follow_recorded_route().
  std::optional<double> follow(const World& world, const Subject& subject, double metres, LaneGraph& graph,
                               RouteLine& route);

  /// Lists the lanes of the next `metres` of the line from `start` on, with the stated lanes beside them.
  void list_lanes(const RouteLine& route, double start, double metres, LaneGraph& graph,
                  std::vector<std::uint32_t>& lanes) const;

 private:
  struct Stated {
    std::uint32_t lane;
    std::size_t order;
    bool is_used;
  };

  const Stated* stated(std::uint32_t lane) const;
  const Stated* successor_of(const Stated& from, LaneGraph& graph) const;
  const Stated* change_lanes(LaneGraph& graph);
  const Stated* lane_across_gap(const Stated& from, LaneGraph& graph) const;

  std::vector<Stated> lanes_;  ///< Only those near the subject, in the map's order.
  std::vector<Leg> legs_;
};

}  // namespace rasterfeed::routing
