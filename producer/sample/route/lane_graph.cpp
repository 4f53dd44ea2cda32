#include "producer/sample/route/lane_graph.h"

#include <algorithm>
#include <array>

namespace rasterfeed::routing {
namespace {

constexpr double usual_half_width = 1.8;

Point point_of(const Polyline& line, std::size_t i) { return {line.x[i], line.y[i]}; }

/// Leaves out the points that lie within a few centimetres of a straight line. Waymo has one every half metre, and
/// every search along a lane would pay for them.
void copy_corners(const Polyline& source, MeasuredLine& line) {
  constexpr double most_aside = 0.05;
  constexpr double most_length = 20;  // Heights are interpolated between corners.
  line.append(point_of(source, 0), source.z[0]);
  for (std::size_t first = 0, last = 1; last < source.size(); first = last++) {
    const Point origin = point_of(source, first);
    const Point step = point_of(source, last) - origin;
    const double length = norm(step);
    for (; last + 1 < source.size(); ++last) {
      const Point offset = point_of(source, last + 1) - origin;
      const double ahead = dot(step, offset);
      if (std::abs(cross(step, offset)) > most_aside * length || ahead <= 0 || ahead > most_length * length) break;
    }
    line.append(point_of(source, last), source.z[last]);
  }
}

/// Pairs the places that lie at equal shares of the two boundaries' lengths. Returns half their mean distance.
double trace_middle(const Polyline& left, const Polyline& right, MeasuredLine& middle) {
  static thread_local std::array<MeasuredLine, 2> sides;
  for (const int side : {0, 1}) {
    sides[side].clear();
    copy_corners(side == 0 ? left : right, sides[side]);
  }
  static thread_local std::vector<double> shares;
  shares.assign({0, 1});
  for (const MeasuredLine& side : sides) {
    for (const LinePoint& corner : side.corners().subspan(1)) shares.push_back(corner.metres / side.length());
  }
  std::ranges::sort(shares);
  // Two corners that nearly face each other give one.
  const double least_share = 0.2 / std::max({sides[0].length(), sides[1].length(), 0.2});
  double previous = -1;
  double widths = 0;
  double count = 0;
  for (const double share : shares) {
    if (share - previous < least_share && share < 1) continue;
    previous = share;
    const LinePoint one = sides[0].at(share * sides[0].length());
    const LinePoint other = sides[1].at(share * sides[1].length());
    middle.append((one.position + other.position) * 0.5, (one.z + other.z) / 2);
    widths += norm(one.position - other.position);
    ++count;
  }
  return widths / count / 2;
}

/// A successor may begin some way off, where a map has no lanes across its junctions.
bool may_follow(const Lane& lane, const Lane& next) {
  const Point gap = next.line.front().position - lane.line.back().position;
  const bool is_behind = dot(gap, lane.line.back().direction) < -5 && dot(gap, next.line.front().direction) < -5;
  const bool turns_back_on_the_spot =
      norm(gap) < 1 && dot(lane.line.back().direction, next.line.front().direction) < -0.5;
  return norm(gap) < 100 && !is_behind && !turns_back_on_the_spot;
}

constexpr double touching_metres = 1;

bool begins_at_end_of(const Lane& next, const Lane& lane) {
  const LinePoint& end = lane.line.back();
  const LinePoint& start = next.line.front();
  const LinePoint early = next.line.at(2 * touching_metres);  // A short lane beside this one does not get past its end.
  return &next != &lane && norm(start.position - end.position) <= touching_metres &&
         dot(start.direction, end.direction) > 0.5 && !(std::abs(start.z - end.z) > 2) &&
         dot(early.position - end.position, end.direction) > early.metres / 2;
}

}  // namespace

void LaneGraph::use(const FeatureMap& map) {
  map_ = &map;
  if (map.identity != 0 && map.identity == identity_) return;
  for (std::size_t i = 0; i < entries_in_use_; ++i) entry_of_[entries_[i].lane.row] = nullptr;
  entries_in_use_ = 0;
  entry_of_.resize(std::max(entry_of_.size(), map.size()));
  identity_ = map.identity;
}

LaneGraph::Entry* LaneGraph::entry_of(std::uint32_t feature) {
  if (feature >= map_->size() || (*map_)[feature].kind != FeatureKind::lane) return nullptr;
  if (entry_of_[feature] == nullptr) {
    if (entries_in_use_ == entries_.size()) entries_.emplace_back();
    Entry& entry = entries_[entries_in_use_];
    entry.has_successors = false;
    Lane& lane = entry.lane;
    lane.row = feature;
    lane.half_width = usual_half_width;
    lane.is_for_bikes = (*map_)[feature].type == FeatureType::bike;
    lane.line.clear();
    const Polyline left = map_->part(feature, PartRole::left);
    const Polyline right = map_->part(feature, PartRole::right);
    if (const Polyline centre = map_->part(feature, PartRole::line); !centre.empty()) {
      copy_corners(centre, lane.line);
    } else if (!left.empty() && !right.empty()) {
      lane.half_width = trace_middle(left, right, lane.line);
    }
    if (!lane.line.corners().empty()) lane.turn = 1 - dot(lane.line.front().direction, lane.line.back().direction);
    entry_of_[feature] = &entry;
    ++entries_in_use_;
  }
  return entry_of_[feature]->lane.line.corners().size() >= 2 ? entry_of_[feature] : nullptr;
}

const Lane* LaneGraph::find(std::uint32_t feature) {
  const Entry* entry = entry_of(feature);
  return entry != nullptr ? &entry->lane : nullptr;
}

std::span<const std::uint32_t> LaneGraph::successors(std::uint32_t lane) {
  Entry& entry = *entry_of(lane);
  if (!entry.has_successors) find_successors(entry);
  return entry.successors;
}

void LaneGraph::find_successors(Entry& entry) {
  entry.successors.clear();
  for (const Link& link : map_->links_of(entry.lane.row)) {
    const Lane* next = link.kind == LinkKind::successor ? find(link.target) : nullptr;
    if (next != nullptr && may_follow(entry.lane, *next)) entry.successors.push_back(next->row);
  }
  if (entry.successors.empty()) {
    for (const std::uint32_t feature : map_->near(entry.lane.line.back().position, touching_metres)) {
      const Lane* next = find(feature);
      if (next != nullptr && begins_at_end_of(*next, entry.lane)) entry.successors.push_back(feature);
    }
  }
  entry.has_successors = true;
}

bool LaneGraph::are_neighbours(std::uint32_t lane, std::uint32_t other) const {
  const auto lists = [this](std::uint32_t from, std::uint32_t to) {
    return std::ranges::any_of(map_->links_of(from), [to](const Link& link) {
      return link.target == to && (link.kind == LinkKind::left_neighbour || link.kind == LinkKind::right_neighbour);
    });
  };
  return lists(lane, other) || lists(other, lane);
}

void LaneGraph::explore(std::uint32_t lane, double metres, double reach, std::vector<Reached>& reached) {
  constexpr std::size_t most_lanes = 256;
  reached.assign(1, {lane, -1, -metres, 0});
  // The lanes before `done` have their shortest way, and the others wait for their turn.
  for (std::size_t done = 0; done < reached.size(); ++done) {
    const auto waiting = std::span(reached).subspan(done);
    std::swap(waiting[0], *std::ranges::min_element(waiting, {}, &Reached::start));
    const Reached from = reached[done];
    const MeasuredLine& line = (*this)[from.lane].line;
    if (from.start + line.length() > reach) continue;
    for (const std::uint32_t row : successors(from.lane)) {
      const Lane& next = (*this)[row];
      const double start = from.start + line.length() + norm(next.line.front().position - line.back().position);
      const Reached found{row, static_cast<int>(done), start, from.turns + next.turn};
      // A ring road may lead back to the first lane, which is then listed again.
      const auto known = std::ranges::find(reached.begin() + 1, reached.end(), row, &Reached::lane);
      if (known != reached.end()) {
        if (start < known->start) *known = found;
      } else if (start <= reach && reached.size() < most_lanes) {
        reached.push_back(found);
      }
    }
  }
}

}  // namespace rasterfeed::routing
