#include "producer/sample/route/matched_route.h"

#include <algorithm>
#include <utility>

#include "producer/sample/route/map_match.h"

namespace rasterfeed::routing {
namespace {

constexpr double most_metres_astray = 5;  ///< Between a route and a waypoint that is on none of its lanes.
constexpr double longest_curve = 40;      ///< Of a route's own, where the map has no lane.
constexpr double fastest = 70;            ///< Metres a second. A faster track has jumped to another vehicle.

/// Extends a list of legs from one matched waypoint to the next.
class Connector {
 public:
  Connector(LaneGraph& graph, std::vector<Leg>& legs) : graph_(graph), legs_(legs) {}

  /// `way` has both waypoints, and between them those that are on no lane. Returns whether the legs now end at `to`.
  bool connect(std::span<const Waypoint> way, Match to) {
    double metres = 0;
    double seconds = 0;
    for (const Waypoint& waypoint : way.subspan(1)) {
      if (waypoint.is_reversing) return false;
      metres += waypoint.step;
      seconds += waypoint.seconds;
    }
    if (metres > fastest * seconds + 10) return false;
    const bool is_too_sudden = 1 - dot(way.front().heading, way.back().heading) > 0.5 + seconds;
    const Leg last = legs_.back();
    const std::size_t count = legs_.size();
    const auto is_kept = [&](bool was_added) {
      if (was_added && passes(way.subspan(1, way.size() - 2), count - 1, last.to)) return true;
      legs_.resize(count);
      legs_.back() = last;
      return false;
    };
    graph_.explore(last.lane, last.to, reach_of_step(metres), reached_);
    return is_kept(add_successors(to, metres)) || is_kept(add_lane_change(to, way.back().step)) ||
           (!is_too_sudden && is_kept(add_curve(to)));
  }

 private:
  void add_way_to(const LaneGraph::Reached& way, double metres) {
    if (way.parent >= 0) {
      add_way_to(reached_[way.parent], graph_[reached_[way.parent].lane].line.length());
      legs_.push_back({way.lane, 0, 0});
    }
    legs_.back().to = std::max(legs_.back().to, metres);
  }

  bool add_successors(Match to, double metres) {
    const auto way = std::ranges::find_if(reached_, [&](const LaneGraph::Reached& one) {
      const double driven = one.start + to.metres;
      return one.lane == to.lane && driven > -RecordedPath::most_straying && driven < reach_of_step(metres) + 3;
    });
    if (way != reached_.end()) add_way_to(*way, to.metres);
    return way != reached_.end();
  }

  /// Follows successors to the lane that runs beside the target, and changes there.
  bool add_lane_change(Match to, double step) {
    constexpr double widest_change = 8;
    const LinePoint target = graph_[to.lane].line.at(to.metres - std::min(step / 2, 10.0));
    const LaneGraph::Reached* best = nullptr;
    LinePoint best_place{};
    double least = HUGE_VAL;
    for (const LaneGraph::Reached& way : reached_) {
      const MeasuredLine& line = graph_[way.lane].line;
      const LinePoint place = line.at(std::max(line.nearest(target.position).metres, -way.start));
      const Point gap = target.position - place.position;
      const double ahead = dot(gap, place.direction);
      if (dot(place.direction, target.direction) < 0.7 || norm(gap) > widest_change || ahead < -3) continue;
      const double cost = norm(gap) + std::abs(ahead) + (graph_.are_neighbours(way.lane, to.lane) ? 0 : 3);
      if (cost < least) {
        least = cost;
        best = &way;
        best_place = place;
      }
    }
    if (best == nullptr) return false;
    add_way_to(*best, best_place.metres);
    const double level = graph_[to.lane].line.nearest(best_place.position).metres;
    legs_.push_back({to.lane, std::min(level, to.metres), to.metres});
    return true;
  }

  bool add_curve(Match to) {
    const LinePoint end = graph_[legs_.back().lane].line.at(legs_.back().to);
    const LinePoint start = graph_[to.lane].line.at(to.metres);
    const Point gap = start.position - end.position;
    const bool is_behind = std::min(dot(gap, end.direction), dot(gap, start.direction)) < -norm(gap) * 0.8;
    if (norm(gap) > longest_curve || is_behind) return false;
    legs_.push_back({to.lane, to.metres, to.metres});
    return true;
  }

  /// Whether the legs from a place on one of them pass near all these waypoints.
  bool passes(std::span<const Waypoint> waypoints, std::size_t first_leg, double from) {
    if (waypoints.empty()) return true;
    static thread_local RouteLine route;
    const double whole_from = std::exchange(legs_[first_leg].from, from);
    route.build(std::span(legs_).subspan(first_leg), graph_);
    legs_[first_leg].from = whole_from;
    return std::ranges::all_of(waypoints, [](const Waypoint& one) {
      return norm(route.line().nearest(one.position).position - one.position) <= most_metres_astray;
    });
  }

  LaneGraph& graph_;
  std::vector<Leg>& legs_;
  static inline thread_local std::vector<LaneGraph::Reached> reached_;
};

/// Lyft's outer lanes include the strip in which cars park. A car there stands well to a side that has no other lane.
bool is_at_the_kerb(std::span<const Waypoint> waypoints, std::span<const Match> matches, LaneGraph& graph) {
  constexpr double least_aside = 1.2;
  std::size_t at_the_kerb = 0;
  for (std::size_t i = 0; i < waypoints.size(); ++i) {
    if (!matches[i].is_on_lane()) continue;
    const Lane& lane = graph[matches[i].lane];
    const LinePoint place = lane.line.at(matches[i].metres);
    const double to_the_left = cross(place.direction, waypoints[i].position - place.position);
    const auto is_road_beyond = [&](const Link& link) {
      return link.kind == (to_the_left > 0 ? LinkKind::left_neighbour : LinkKind::right_neighbour) &&
             graph.find(link.target) != nullptr && !graph[link.target].is_for_bikes;
    };
    const bool is_aside = std::abs(to_the_left) > least_aside && !lane.is_turn();
    at_the_kerb += is_aside && std::ranges::none_of(graph.map().links_of(lane.row), is_road_beyond) ? 1 : 0;
  }
  return 2 * at_the_kerb >= waypoints.size();
}

double length_of(std::span<const Leg> legs) {
  double metres = 0;
  for (const Leg& leg : legs) metres += leg.to - leg.from;
  return metres;
}

}  // namespace

MatchedRoute::MatchedRoute(const RecordedPath& path, LaneGraph& graph) {
  const std::span<const Waypoint> waypoints = path.waypoints;
  static thread_local std::vector<Match> matches;
  match_to_map(path, graph, matches);
  if (path.may_be_parked && is_at_the_kerb(waypoints, matches, graph)) return;
  marks.reserve(waypoints.size());
  for (std::size_t i = 0; i < waypoints.size(); ++i) {
    marks.push_back({waypoints[i].frame_row, waypoints[i].position, i > 0 ? marks.back().metres : 0});
    if (!matches[i].is_on_lane()) continue;
    const std::size_t last = pieces.empty() ? 0 : pieces.back().last_mark;
    if (pieces.empty() ||
        !Connector(graph, pieces.back().legs).connect(waypoints.subspan(last, i + 1 - last), matches[i])) {
      pieces.push_back({{{matches[i].lane, 0, matches[i].metres}}, i, i, false});
    }
    pieces.back().last_mark = i;
    marks.back().metres = length_of(pieces.back().legs);
  }
  if (pieces.empty()) return;

  // One waypoint off the lanes does not show that the path has left them for good.
  pieces.back().is_open = pieces.back().last_mark + 2 >= waypoints.size() && !waypoints.back().is_reversing;
  std::erase_if(pieces, [](const Piece& piece) { return !piece.is_open && piece.first_mark == piece.last_mark; });
  for (Piece& piece : pieces) {
    Leg& leg = piece.legs.back();
    const double end = graph[leg.lane].line.length();
    // Where the lanes end under a path that goes on, they end somewhere between two waypoints.
    if (piece.is_open || end - leg.to < waypoints[piece.last_mark + 1].step) leg.to = end;
  }
}

std::size_t MatchedRoute::bytes() const {
  std::size_t bytes = sizeof *this + marks.capacity() * sizeof(Mark) + pieces.capacity() * sizeof(Piece);
  for (const Piece& piece : pieces) bytes += piece.legs.capacity() * sizeof(Leg);
  return bytes;
}

}  // namespace rasterfeed::routing
