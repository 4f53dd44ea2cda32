// The trust-region reflective method of Branch, Coleman and Li (SIAM J. Sci. Comput. 21, 1999).
//
// The cost can have several minima: a standing car reaches a pose beside it forwards or backwards. l5kit leaves the fit
// to SciPy's least_squares, which uses this method. A quicker one would at times end in another minimum, so this one
// has SciPy's constants and takes the same steps.
#include "producer/sample/ackerman/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "producer/sample/ackerman/drive.h"

namespace rasterfeed::ackerman {
namespace {

constexpr double tolerance = 1e-8;
constexpr double endless = std::numeric_limits<double>::infinity();

double dot(const Controls& a, const Controls& b) { return (a * b).sum(); }

/// A change of the controls, and the change of the cost that the model expects of it.
struct Move {
  Controls change;
  double expected = endless;
};

/// The cost around some controls, as a quadratic. A control's *room* is its distance to the limit towards which the
/// cost falls. Lengths are measured in units of the room's root, so that a move slows down as it nears a limit.
class Model {
 public:
  Model(const Drive& drive, const Vehicle& vehicle)
      : drive_(drive), vehicle_(vehicle), gradient_(drive.gradient()), room_(1.0, gradient_.size()) {
    for (std::size_t i = 0; i < room_.size(); ++i) {
      if (gradient_[i] != 0) room_[i] = std::abs(limit(i, -gradient_[i]) - drive.controls()[i]);
    }
    steepness_ = std::abs(gradient_ * room_).max();
  }

  bool is_flat() const { return !(steepness_ >= tolerance); }
  double length(const Controls& change) const { return std::sqrt(inner(change, change)); }

  /// The best move of at most this length that stays within the limits. `damping` carries over as a first guess.
  Move best_move(double radius, double& damping) const {
    const Controls& here = drive_.controls();
    const Controls free = best_without_limits(radius, damping);
    const double to_limit = reach(here, free);
    if (to_limit >= 1) return priced(free);

    // Three candidates: to stop just short of the limit, to bounce off it, and to go straight downhill.
    const double nearly = std::max(0.995, 1 - steepness_);
    const Controls at_limit = free * to_limit;
    Move stopped = priced(at_limit * nearly);

    Controls reflected = free;
    for (std::size_t i = 0; i < free.size(); ++i) {
      if (reach_of(i, here[i], free[i]) == to_limit) reflected[i] = -free[i];
    }
    const double to_next_limit = reach(here + at_limit, reflected);
    const double farthest = std::min(to_next_limit, reach_within(radius, at_limit, reflected));
    const double least = (1 - nearly) * to_limit / farthest;
    const double most = farthest == to_next_limit ? nearly * farthest : farthest;
    const Move bounced = farthest > 0 && least <= most ? best_along(at_limit, reflected, least, most) : Move{};

    const Controls downhill = -gradient_ * room_;
    const double to_edge = radius / length(downhill);
    const double downhill_limit = reach(here, downhill);
    const Move descended =
        best_along(Controls(here.size()), downhill, 0, downhill_limit < to_edge ? nearly * downhill_limit : to_edge);

    if (stopped.expected < std::min(bounced.expected, descended.expected)) return stopped;
    return bounced.expected < std::min(stopped.expected, descended.expected) ? bounced : descended;
  }

  /// The controls after a move. They stay strictly within the limits, so that every control keeps some room.
  Controls after(const Move& move) const {
    Controls controls = drive_.controls() + move.change;
    for (std::size_t i = 0; i < controls.size(); ++i) {
      if (controls[i] <= limit(i, -1)) controls[i] = std::nextafter(limit(i, -1), 0);
      if (controls[i] >= limit(i, 1)) controls[i] = std::nextafter(limit(i, 1), 0);
    }
    return controls;
  }

 private:
  double limit(std::size_t control, double direction) const {
    return (direction < 0 ? vehicle_.least : vehicle_.most)[control % 2];
  }
  double inner(const Controls& a, const Controls& b) const { return (a * b / room_).sum(); }
  double curvature(const Controls& a, const Controls& b) const {
    return drive_.curvature(a, b) + (a * b * std::abs(gradient_) / room_).sum();
  }
  Move priced(const Controls& change) const { return {change, dot(gradient_, change) + curvature(change, change) / 2}; }

  /// How many times `direction` can be added to `from` before a control meets its limit.
  double reach(const Controls& from, const Controls& direction) const {
    double nearest = endless;
    for (std::size_t i = 0; i < from.size(); ++i) nearest = std::min(nearest, reach_of(i, from[i], direction[i]));
    return nearest;
  }
  double reach_of(std::size_t control, double from, double direction) const {
    return direction == 0 ? endless : (limit(control, direction) - from) / direction;
  }
  /// Like reach(), but the limit is that the move's length stays within `radius`.
  double reach_within(double radius, const Controls& from, const Controls& direction) const {
    const double square = inner(direction, direction);
    const double mixed = inner(from, direction);
    return (std::sqrt(mixed * mixed + square * std::max(radius * radius - inner(from, from), 0.0)) - mixed) / square;
  }

  Move best_along(const Controls& from, const Controls& direction, double least, double most) const {
    const double slope = dot(gradient_, direction) + curvature(from, direction);
    return priced(from + direction * std::clamp(-slope / curvature(direction, direction), least, most));
  }

  /// The move for one damping, with Newton's correction of the damping that would make it `radius` long.
  struct Damped {
    Controls change;
    double length;
    double correction;
  };
  Damped damped(double damping, double radius) const {
    const Drive::Solver solver(drive_, (std::abs(gradient_) + damping) / room_);
    Damped result{solver.solve(-gradient_), 0, 0};
    result.length = length(result.change);
    if (damping == 0 && result.length <= radius) return result;
    const Controls scaled = result.change / room_;
    result.correction = (result.length - radius) * result.length / dot(scaled, solver.solve(scaled));
    return result;
  }

  /// Moré's search for the damping (The Levenberg-Marquardt algorithm: implementation and theory, 1978).
  Controls best_without_limits(double radius, double& damping) const {
    constexpr int most_rounds = 10;
    const Damped undamped = damped(0, radius);
    if (undamped.length <= radius) {
      damping = 0;
      return undamped.change;
    }
    double too_little = undamped.correction;
    double too_much = length(gradient_ * room_) / radius;
    for (int round = 0; round < most_rounds; ++round) {
      if (damping < too_little || damping > too_much) {
        damping = std::max(too_much / 1000, std::sqrt(too_little * too_much));
      }
      const Damped tried = damped(damping, radius);
      if (tried.length < radius) too_much = damping;
      too_little = std::max(too_little, damping + tried.correction);
      damping += tried.correction * tried.length / radius;
      if (std::abs(tried.length - radius) < radius / 100) break;
    }
    const Damped last = damped(damping, radius);
    return last.change * (radius / last.length);
  }

  const Drive& drive_;
  const Vehicle& vehicle_;
  Controls gradient_;
  Controls room_;
  double steepness_;
};

}  // namespace

std::vector<Step> fit(const Motion& start, std::span<const Goal> goals, const Vehicle& vehicle) {
  if (goals.empty()) return {};
  Drive best(start, goals, vehicle, Controls(2 * goals.size()));
  double radius = 1;
  double damping = 0;
  const std::size_t most_drives = 100 * best.controls().size();
  for (std::size_t drives = 1; drives < most_drives; ++drives) {
    const Model model(best, vehicle);
    if (model.is_flat()) break;
    const Move move = model.best_move(radius, damping);
    Drive tried(start, goals, vehicle, model.after(move));
    if (!std::isfinite(tried.cost())) break;

    const double saved = best.cost() - tried.cost();
    const double share_saved = move.expected < 0 ? saved / -move.expected : 0;
    const double length = model.length(move.change);
    const double size = std::sqrt(dot(best.controls(), best.controls()));
    const bool has_settled = (saved < tolerance * best.cost() && share_saved > 0.25) ||
                             std::sqrt(dot(move.change, move.change)) < tolerance * (tolerance + size);
    if (saved > 0) best = std::move(tried);
    if (has_settled) break;

    const double former_radius = radius;
    if (share_saved < 0.25) radius = length / 4;
    if (share_saved > 0.75 && length > 0.95 * radius) radius *= 2;
    damping *= former_radius / radius;
  }
  return best.steps();
}

}  // namespace rasterfeed::ackerman
