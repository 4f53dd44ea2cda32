// Viterbi's algorithm. Each waypoint has some candidates: the lanes that pass it, and being off the lanes. A candidate
// costs by how badly it fits its waypoint, and a move between two candidates by how unusual it is. Costs are negative
// logarithms of likelihoods, so a lane that is one metre to the side costs 0.5.
#include "producer/sample/route/map_match.h"

#include <algorithm>
#include <span>

namespace rasterfeed::routing {
namespace {

constexpr double off_lanes_cost = 3;             ///< Of each waypoint.
constexpr double standing_off_lanes_cost = 1.6;  ///< So that a car which is parked at the kerb is not in the lane.
constexpr double leaving_lanes_cost = 4.5;       ///< Joining them costs the same.
constexpr double lane_change_cost = 5;
constexpr double unlinked_cost = 8.5;  ///< Of a move between two lanes that the map does not link.
constexpr double turn_cost = 0.7;      ///< Of entering a lane that turns by a right angle. It settles ties at a fork.
constexpr double bike_lane_cost = 2;   ///< For a motor vehicle.

constexpr double least_alignment = 0.5;  ///< The cosine between a waypoint's heading and a candidate's.
constexpr std::size_t most_candidates = 32;

/// A lane is a candidate up to this far from its centre line. Drivers cut corners, and maps draw them roughly.
constexpr double metres_aside = 3;
constexpr double metres_aside_in_turn = 5;

struct Candidate {
  Match match;
  double height;  ///< How far the lane is above or below the waypoint. NaN if either height is not known.
  double cost;    ///< Of its own fit at first, and then of the best path that ends with it.
  std::size_t before;
};

void add_candidate(const Lane& lane, const RecordedPath& path, const Waypoint& waypoint,
                   std::vector<Candidate>& found) {
  const LinePoint place = lane.line.nearest(waypoint.position);
  const Point offset = waypoint.position - place.position;
  const double aside = std::abs(cross(place.direction, offset)) / std::clamp(lane.half_width / 1.8, 1.0, 2.0);
  const double beyond = dot(place.direction, offset);
  const double alignment = dot(place.direction, waypoint.heading);
  const bool is_lenient = lane.is_turn() && !path.may_be_parked;
  if (aside > (is_lenient ? metres_aside_in_turn : metres_aside) || alignment < least_alignment) return;
  // 15 degrees count as much as a metre to the side.
  double cost = aside * aside / 2 + std::min(15 * (1 - alignment), 2.5);
  if (is_lenient) cost = std::min(cost, off_lanes_cost + (aside - metres_aside) / 4 + (1 - alignment));
  // Outside a sharp corner, the nearest place is the corner, which is then ahead of the waypoint or behind it.
  if (std::abs(beyond) > (place.metres > 0 && place.metres < lane.line.length() - 1e-6 ? metres_aside : 1.5)) return;
  cost += beyond * beyond + (lane.is_for_bikes && !path.is_cycle ? bike_lane_cost : 0);
  found.push_back({{lane.row, place.metres}, std::abs(place.z - waypoint.z), cost, 0});
  if (found.size() > most_candidates) found.erase(std::ranges::max_element(found, {}, &Candidate::cost));
}

/// Searches the map once for several waypoints, since most of them lie on the same lanes.
void find_candidates(const RecordedPath& path, LaneGraph& graph, std::vector<std::vector<Candidate>>& found) {
  constexpr double group_reach = 20;
  const std::vector<Waypoint>& waypoints = path.waypoints;
  found.resize(std::max(found.size(), waypoints.size()));
  for (std::size_t i = 0; i < waypoints.size(); ++i) found[i].clear();
  for (std::uint32_t first = 0, end = 0; first < waypoints.size(); first = end) {
    const auto [x, y] = waypoints[first].position;
    Bounds box{x, y, x, y};
    for (; end < waypoints.size(); ++end) {
      const Point at = waypoints[end].position;
      if (std::max(std::abs(at.x - x), std::abs(at.y - y)) > 2 * group_reach) break;
      box = {std::min(box.min_x, at.x), std::min(box.min_y, at.y), std::max(box.max_x, at.x),
             std::max(box.max_y, at.y)};
    }
    // A lane that is wider than usual has boundaries, so its bounds are wider too.
    const double reach = std::max(box.max_x - box.min_x, box.max_y - box.min_y) / 2 + metres_aside_in_turn;
    for (const std::uint32_t row :
         graph.map().near({(box.min_x + box.max_x) / 2, (box.min_y + box.max_y) / 2}, reach)) {
      if (graph.map()[row].kind != FeatureKind::lane) continue;
      const Bounds& bounds = graph.map().bounds[row];
      for (std::uint32_t i = first; i < end; ++i) {
        const Point at = waypoints[i].position;
        const double outside =
            std::max({bounds.min_x - at.x, at.x - bounds.max_x, bounds.min_y - at.y, at.y - bounds.max_y});
        if (outside > metres_aside_in_turn || waypoints[i].is_reversing) continue;
        if (const Lane* lane = graph.find(row)) add_candidate(*lane, path, waypoints[i], found[i]);
      }
    }
  }
}

/// Heights only choose among a waypoint's lanes. So it does no harm that a track's z is its box's middle in one source,
/// and the ground in another.
void add_height_costs(std::span<Candidate> candidates) {
  constexpr double same_level = 2;
  double least = HUGE_VAL;
  for (const Candidate& one : candidates) least = one.height < least ? one.height : least;
  for (Candidate& one : candidates) {
    if (one.height > least + same_level) one.cost += 2 * off_lanes_cost;
  }
}

class Viterbi {
 public:
  void run(const RecordedPath& path, LaneGraph& graph, std::vector<Match>& matches) {
    find_candidates(path, graph, found_);
    table_.clear();
    std::size_t previous = 0;
    for (std::uint32_t i = 0; i < path.waypoints.size(); ++i) {
      const std::size_t first = table_.size();
      table_.push_back({{}, NAN, path.may_be_parked ? standing_off_lanes_cost : off_lanes_cost, 0});
      table_.insert(table_.end(), found_[i].begin(), found_[i].end());
      const std::span<Candidate> row = std::span(table_).subspan(first);
      add_height_costs(row);
      if (i == 0) {
        // A vehicle that stands at a fork is taken to go straight on. A bend without a fork must not count against it.
        double least = HUGE_VAL;
        for (const Candidate& one : row.subspan(1)) least = std::min(least, graph[one.match.lane].turn);
        for (Candidate& one : row.subspan(1)) one.cost += turn_cost * (graph[one.match.lane].turn - least);
      } else {
        advance(previous, first, path.waypoints[i].step, graph);
      }
      previous = first;
    }
    matches.resize(path.waypoints.size());
    std::size_t best = matches.empty() ? 0 : cheapest(previous, table_.size());
    for (std::size_t i = matches.size(); i-- > 0; best = table_[best].before) matches[i] = table_[best].match;
  }

 private:
  struct Way {
    double cost;
    std::size_t before;
  };

  std::size_t cheapest(std::size_t first, std::size_t end) const {
    return std::ranges::min_element(table_.begin() + first, table_.begin() + end, {}, &Candidate::cost) -
           table_.begin();
  }

  /// The table has the previous waypoint's candidates from `previous` on, and this one's from `first` on. The first of
  /// each is the one off the lanes.
  void advance(std::size_t previous, std::size_t first, double step, LaneGraph& graph) {
    const std::span<Candidate> row = std::span(table_).subspan(first);
    ways_.assign(row.size(), {table_[previous].cost + leaving_lanes_cost, previous});
    ways_[0].cost = table_[previous].cost;
    const auto offer = [this](std::size_t to, std::size_t from, double cost) {
      if (table_[from].cost + cost < ways_[to].cost) ways_[to] = {table_[from].cost + cost, from};
    };
    if (previous + 1 < first) {
      const std::size_t best = cheapest(previous + 1, first);
      for (std::size_t to = 0; to < row.size(); ++to) offer(to, best, to == 0 ? leaving_lanes_cost : unlinked_cost);
      for (std::size_t from = previous + 1; from < first; ++from) {
        if (table_[from].cost >= table_[best].cost + unlinked_cost) continue;
        graph.explore(table_[from].match.lane, table_[from].match.metres, reach_of_step(step), reached_);
        for (std::size_t to = 1; to < row.size(); ++to) {
          const Match& match = row[to].match;
          for (const LaneGraph::Reached& way : reached_) {
            if (way.lane == match.lane) {
              const double detour = std::abs(way.start + match.metres - step) - step / 2 - 1;
              offer(to, from, turn_cost * way.turns + std::max(detour, 0.0));
            } else if (table_[from].cost + lane_change_cost < ways_[to].cost &&
                       graph.are_neighbours(way.lane, match.lane)) {
              offer(to, from, turn_cost * way.turns + lane_change_cost);
            }
          }
        }
      }
    }
    for (std::size_t to = 0; to < row.size(); ++to) {
      row[to].cost += ways_[to].cost;
      row[to].before = ways_[to].before;
    }
  }

  std::vector<std::vector<Candidate>> found_;  ///< For each waypoint.
  std::vector<Candidate> table_;
  std::vector<Way> ways_;
  std::vector<LaneGraph::Reached> reached_;
};

}  // namespace

void match_to_map(const RecordedPath& path, LaneGraph& graph, std::vector<Match>& matches) {
  static thread_local Viterbi viterbi;
  viterbi.run(path, graph, matches);
}

}  // namespace rasterfeed::routing
