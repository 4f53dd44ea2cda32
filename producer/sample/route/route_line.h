#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "producer/sample/route/lane_graph.h"

namespace rasterfeed::routing {

/// A stretch of one lane, in metres along it. A route is a list of legs.
struct Leg {
  std::uint32_t lane;
  double from, to;
};

/// Bounds the work on a map whose lanes are tiny.
inline constexpr std::size_t most_legs = 8192;

/// How badly a successor serves a driver who is told nothing else: by how much it turns, and by whom it is for.
double cost_of_going_on(const Lane& lane, const Lane& next);

/// A route's centre line. It glides across a lane change, and takes a curve where the map has no lane.
class RouteLine {
 public:
  /// A lane change alters the line up to this far before its place. So the legs must go on by this much more than the
  /// line that is used.
  static constexpr double longest_glide = 25;

  /// There must be a leg.
  void build(std::span<const Leg> legs, LaneGraph& graph);

  const MeasuredLine& line() const { return line_; }

  /// The metres of the line at which a leg begins.
  struct Stretch {
    std::uint32_t lane;
    double start;
  };
  std::span<const Stretch> stretches() const { return stretches_; }
  /// Those that the line follows between two places on it.
  std::span<const Stretch> stretches_within(double from, double to) const;

 private:
  /// A step to the side between two legs, which the line spreads over the metres around it.
  struct Jump {
    double metres;
    double reach;
    Point step;
  };
  /// A corner of the line before the jumps are spread. The jumps themselves have no length.
  struct Corner {
    Point position;
    double z;
    double metres;
    std::size_t jumps_before;
    bool begins_leg;
  };

  void add(Point position, double z);
  void join(const LinePoint& end, const LinePoint& start);
  void spread_jumps();

  std::vector<Corner> corners_;
  std::vector<Jump> jumps_;
  MeasuredLine line_;
  std::vector<Stretch> stretches_;
};

}  // namespace rasterfeed::routing
