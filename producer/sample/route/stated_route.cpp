#include "producer/sample/route/stated_route.h"

#include <algorithm>
#include <utility>

namespace rasterfeed::routing {

bool StatedRoute::find(const World& world, const Subject& subject, double metres, LaneGraph& graph) {
  static thread_local std::vector<std::pair<std::uint64_t, std::size_t>> orders;  // By key.
  orders.clear();
  const std::span<const StatedLane> routes = world.details().routes;
  auto lane = std::ranges::lower_bound(routes, subject.track, {}, &StatedLane::track);
  for (; lane != routes.end() && lane->track == subject.track; ++lane) orders.emplace_back(lane->key, orders.size());
  std::ranges::sort(orders);
  const bool is_listed = !orders.empty();
  const bool may_be_flagged = subject.track == world.scene().ego_track && world.conventions().ego_is_track;
  lanes_.clear();
  if (!is_listed && !may_be_flagged) return false;

  const FeatureMap& map = graph.map();
  for (const std::uint32_t row : map.near(subject.state.position, std::max(metres, 200.0) + 100)) {
    const auto found = std::ranges::lower_bound(orders, std::pair(map[row].key, std::size_t{0}));
    const bool is_stated =
        is_listed ? found != orders.end() && found->first == map[row].key : (map[row].flags & Feature::on_route) != 0;
    if (is_stated && graph.find(row) != nullptr) lanes_.push_back({row, is_listed ? found->second : 0, false});
  }
  return is_listed || !lanes_.empty();
}

const StatedRoute::Stated* StatedRoute::stated(std::uint32_t lane) const {
  const auto found = std::ranges::lower_bound(lanes_, lane, {}, &Stated::lane);
  return found != lanes_.end() && found->lane == lane ? &*found : nullptr;
}

const StatedRoute::Stated* StatedRoute::successor_of(const Stated& from, LaneGraph& graph) const {
  const Stated* best = nullptr;
  double least = HUGE_VAL;
  for (const std::uint32_t row : graph.successors(from.lane)) {
    const Stated* next = stated(row);
    if (next == nullptr) continue;
    const double cost = next->order == from.order + 1 ? -1 : cost_of_going_on(graph[from.lane], graph[row]);
    if (cost < least) {
      least = cost;
      best = next;
    }
  }
  return best;
}

/// Ends the last leg with a change to the nearest lane beside it that gets further, if there is one.
const StatedRoute::Stated* StatedRoute::change_lanes(LaneGraph& graph) {
  constexpr double widest_change = 15;
  const Leg last = legs_.back();
  const MeasuredLine& line = graph[last.lane].line;
  const Bounds& own = graph.map().bounds[last.lane];
  const Stated* best = nullptr;
  double least = widest_change;
  Leg next{};
  for (const Stated& other : lanes_) {
    const Bounds& bounds = graph.map().bounds[other.lane];
    const double apart = std::max(
        {bounds.min_x - own.max_x, own.min_x - bounds.max_x, bounds.min_y - own.max_y, own.min_y - bounds.max_y});
    if (other.is_used || apart > widest_change) continue;
    const MeasuredLine& beside = graph[other.lane].line;
    const double first = std::max(last.from, line.nearest(beside.front().position).metres);
    const double end = line.nearest(beside.back().position).metres;
    // The change comes late, so that the line keeps to the subject's lane for as long as it can.
    const LinePoint place = line.at(std::max((first + end) / 2, end - 20));
    const LinePoint target = beside.nearest(place.position);
    const Point gap = target.position - place.position;
    const bool is_beside = end > first + 0.5 && dot(place.direction, target.direction) > 0.9 &&
                           std::abs(dot(gap, place.direction)) < 2 && !(std::abs(place.z - target.z) > 2);
    if (!is_beside || norm(gap) >= least) continue;
    const bool is_longer = beside.length() - beside.nearest(line.back().position).metres > 5;
    if (!is_longer && successor_of(other, graph) == nullptr) continue;
    least = norm(gap);
    best = &other;
    legs_.back().to = place.metres;
    next = {other.lane, target.metres, beside.length()};
  }
  if (best != nullptr) legs_.push_back(next);
  return best;
}

/// The nearest later lane that begins ahead, for a map or a route that has no lanes across its junctions.
const StatedRoute::Stated* StatedRoute::lane_across_gap(const Stated& from, LaneGraph& graph) const {
  const LinePoint& end = graph[from.lane].line.back();
  const Stated* best = nullptr;
  double least = 100;
  for (const Stated& other : lanes_) {
    const Point gap = graph[other.lane].line.front().position - end.position;
    if (other.is_used || other.order <= from.order || dot(gap, end.direction) < -3 || norm(gap) >= least) continue;
    least = norm(gap);
    best = &other;
  }
  return best;
}

std::optional<double> StatedRoute::follow(const World& world, const Subject& subject, double metres, LaneGraph& graph,
                                          RouteLine& route) {
  const Point position = subject.state.position;
  const Point heading = direction_of(subject.state.yaw);
  const std::optional<StateRef> now = subject.find_in(world, subject.frame);
  const double z = now ? world.z_of(*now) : NAN;
  const Stated* lane = nullptr;
  MeasuredLine::Place place{0, 0, HUGE_VAL};
  for (const Stated& one : lanes_) {
    const MeasuredLine& line = graph[one.lane].line;
    MeasuredLine::Place on_it = line.locate(position, heading, line.nearest(position).metres);
    if (std::abs(line.at(on_it.metres).z - z) > 3.5) on_it.cost += 5;  // The route may pass over itself.
    if (on_it.cost >= place.cost) continue;
    place = on_it;
    lane = &one;
  }
  if (lane == nullptr) return std::nullopt;

  legs_.assign(1, {lane->lane, 0, graph[lane->lane].line.length()});
  // The line may leave the subject's lane behind the subject, and is then longer than it needs to be.
  for (double length = 0; length < place.metres + metres + 2 * RouteLine::longest_glide && legs_.size() < most_legs;) {
    lanes_[lane - lanes_.data()].is_used = true;
    const std::size_t count = legs_.size();
    const Stated* next = successor_of(*lane, graph);
    if (next == nullptr) next = change_lanes(graph);
    if (next == nullptr) next = lane_across_gap(*lane, graph);
    if (next == nullptr) break;
    if (legs_.size() == count) legs_.push_back({next->lane, 0, graph[next->lane].line.length()});
    length += legs_[count - 1].to - legs_[count - 1].from;
    lane = next;
  }
  route.build(legs_, graph);
  return route.line().locate(position, heading, place.metres).metres;
}

void StatedRoute::list_lanes(const RouteLine& route, double start, double metres, LaneGraph& graph,
                             std::vector<std::uint32_t>& lanes) const {
  // A stretch's `start` is here that of its whole lane, in metres along the line.
  static thread_local std::vector<RouteLine::Stretch> found;
  found.clear();
  const auto add = [&](std::uint32_t lane, double lane_start) {
    const bool is_new = stated(lane) != nullptr && std::ranges::count(found, lane, &RouteLine::Stretch::lane) == 0;
    if (is_new && lane_start < start + metres) found.push_back({lane, lane_start});
  };
  // The first leg is the subject's own lane, even if the line has left it by now.
  for (const RouteLine::Stretch& stretch : route.stretches_within(-1, start + metres)) {
    add(stretch.lane, stretch.start - legs_[&stretch - route.stretches().data()].from);
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [lane, lane_start] = found[i];
    for (const Link& link : graph.map().links_of(lane)) {
      if (link.kind == LinkKind::left_neighbour || link.kind == LinkKind::right_neighbour) add(link.target, lane_start);
    }
    for (const std::uint32_t next : graph.successors(lane)) add(next, lane_start + graph[lane].line.length());
  }
  std::ranges::stable_sort(
      found, {}, [this](const RouteLine::Stretch& one) { return std::pair(stated(one.lane)->order, one.start); });
  for (const RouteLine::Stretch& one : found) lanes.push_back(one.lane);
}

}  // namespace rasterfeed::routing
