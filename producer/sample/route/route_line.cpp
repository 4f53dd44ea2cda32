#include "producer/sample/route/route_line.h"

#include <algorithm>

namespace rasterfeed::routing {

double cost_of_going_on(const Lane& lane, const Lane& next) {
  // A lane's end may be far beyond its junction, so a long lane is judged by where it has got to early on.
  constexpr double judged_metres = 30;
  const Point direction = lane.line.back().direction;
  const LinePoint judged = next.line.at(judged_metres);
  const Point chord = judged.position - lane.line.back().position;
  return 2 - dot(direction, judged.direction) - dot(direction, chord) / std::max(norm(chord), 1e-3) +
         (next.is_for_bikes && !lane.is_for_bikes ? 10 : 0);
}

void RouteLine::build(std::span<const Leg> legs, LaneGraph& graph) {
  corners_.clear();
  jumps_.clear();
  stretches_.clear();
  LinePoint end{};
  for (const Leg& leg : legs) {
    const MeasuredLine& lane = graph[leg.lane].line;
    const LinePoint start = lane.at(leg.from);
    if (corners_.empty()) {
      corners_.push_back({start.position, start.z, 0, 0, false});
    } else {
      join(end, start);
    }
    corners_.back().begins_leg = true;
    stretches_.push_back({leg.lane, 0});
    for (const LinePoint& corner : lane.corners()) {
      if (corner.metres > leg.from && corner.metres < leg.to) add(corner.position, corner.z);
    }
    end = lane.at(std::max(leg.from, leg.to));
    add(end.position, end.z);
  }
  spread_jumps();
}

void RouteLine::add(Point position, double z) {
  const Corner& last = corners_.back();
  corners_.push_back({position, z, last.metres + norm(position - last.position), jumps_.size(), false});
}

void RouteLine::join(const LinePoint& end, const LinePoint& start) {
  const Point gap = start.position - end.position;
  const double ahead = std::max(dot(gap, end.direction), 0.0);
  const Point step = gap - end.direction * ahead;
  const double alignment = dot(end.direction, start.direction);
  // An arc that turns by less than a right angle goes further ahead than to the side.
  const bool is_parallel = alignment > (ahead < std::max(norm(step), 2.0) ? 0.3 : 0.95) && norm(step) < 15;
  if (is_parallel || norm(gap) < 1) {
    add(end.position + end.direction * ahead, start.z);
    const double metres = corners_.back().metres;
    // Every corner pays for the jumps around it, so those beyond this many stay as steps.
    constexpr std::size_t most_jumps = 16;
    const bool is_crowded =
        jumps_.size() >= most_jumps && jumps_[jumps_.size() - most_jumps].metres > metres - longest_glide;
    // A change of one lane takes about 20 m, whatever the recorded speed.
    if (norm(step) > 1e-3 && !is_crowded)
      jumps_.push_back({metres, std::clamp(3 * norm(step), 0.5, longest_glide), step});
    corners_.push_back({start.position, start.z, metres, jumps_.size(), false});
    return;
  }
  // A cubic with tangents of this length is close to a circle's arc.
  const double tangent = 2 * norm(gap) / (1 + std::sqrt(std::max(1 + alignment, 0.0) / 2));
  const int steps = std::clamp(static_cast<int>(tangent), 8, 100);
  for (int i = 1; i <= steps; ++i) {
    const double t = static_cast<double>(i) / steps;
    const Point bend = end.direction * (t * (1 - t) * (1 - t)) - start.direction * (t * t * (1 - t));
    add(end.position + gap * (t * t * (3 - 2 * t)) + bend * tangent, end.z + (start.z - end.z) * t);
  }
}

void RouteLine::spread_jumps() {
  line_.clear();
  std::span<const Jump> near = jumps_;  // Those that the line has not yet left behind for good.
  const auto append = [&](Point position, double z, double metres, std::size_t jumps_before) {
    for (const Jump& jump : near) {
      if (jump.metres > metres + longest_glide) break;
      const double t = std::clamp((metres - jump.metres) / (2 * jump.reach) + 0.5, 0.0, 1.0);
      const bool is_past = static_cast<std::size_t>(&jump - jumps_.data()) < jumps_before;
      position = position + jump.step * (t * t * (3 - 2 * t) - (is_past ? 1 : 0));
    }
    line_.append(position, z);
  };
  auto stretch = stretches_.begin();
  double between = 0;  // The next whole metre that may need a corner of its own.
  for (std::size_t i = 0; i < corners_.size(); ++i) {
    const Corner& to = corners_[i];
    const Corner& from = corners_[i > 0 ? i - 1 : 0];
    while (!near.empty() && near[0].metres + longest_glide < from.metres) near = near.subspan(1);
    for (const Jump& jump : near) {
      if (jump.metres - longest_glide > to.metres) break;
      between = std::max({between, std::floor(from.metres) + 1, std::floor(jump.metres - jump.reach)});
      while (between < std::min(to.metres, jump.metres + jump.reach + 1)) {
        const double share = (between - from.metres) / (to.metres - from.metres);
        append(from.position + (to.position - from.position) * share, from.z + (to.z - from.z) * share, between,
               to.jumps_before);
        ++between;
      }
      between = std::min(between, std::ceil(to.metres));
    }
    append(to.position, to.z, to.metres, to.jumps_before);
    if (to.begins_leg) (stretch++)->start = line_.length();
  }
}

std::span<const RouteLine::Stretch> RouteLine::stretches_within(double from, double to) const {
  const auto first = std::ranges::upper_bound(stretches_.begin() + 1, stretches_.end(), from, {}, &Stretch::start) - 1;
  return {first, std::ranges::lower_bound(first + 1, stretches_.end(), to, {}, &Stretch::start)};
}

}  // namespace rasterfeed::routing
