#pragma once

#include <valarray>

#include "producer/sample/ackerman/fit.h"

namespace rasterfeed::ackerman {

/// The steer and the acceleration of the first step, then those of the second, and so on.
using Controls = std::valarray<double>;

/// The trajectory that some controls produce, its cost, and how the cost changes for controls nearby.
///
/// The cost is half the sum of the squares of the weighted residuals and the weighted controls. H stands for its
/// Gauss-Newton Hessian. H is dense, but is never written out: each step depends only on the one before it, so every
/// operation here is a sweep over the steps, and takes time in proportion to their number.
class Drive {
 public:
  Drive(const Motion& start, std::span<const Goal> goals, const Vehicle& vehicle, Controls controls);

  const Controls& controls() const { return controls_; }
  double cost() const { return cost_; }
  std::vector<Step> steps() const;

  Controls gradient() const;
  /// The product a' H b.
  double curvature(const Controls& a, const Controls& b) const;

  /// Solves (H + diag(damping)) x = b for any number of right-hand sides, by a Riccati recursion.
  class Solver {
   public:
    Solver(const Drive& drive, const Controls& damping);
    Controls solve(const Controls& b) const;

   private:
    struct Stage {
      std::array<Motion, 2> gain;  ///< The feedback gains from a change of the motion to the two controls.
      std::array<std::array<double, 2>, 2> inverse;
    };
    const Drive& drive_;
    std::vector<Stage> stages_;
  };

 private:
  struct StepState {
    /// A change of the yaw and the speed before this step's move, carried through the move.
    Motion forward(Motion change) const;
    /// The transpose of forward().
    Motion backward(Motion pull) const;

    Motion motion;
    Motion miss;
    Motion stiffness;  ///< The squares of the goal's weights.
    double cosine, sine;
  };

  double control_stiffness(std::size_t control) const { return control_stiffness_[control % 2]; }

  Controls controls_;
  std::array<double, 2> control_stiffness_;
  std::vector<StepState> reached_;
  double cost_ = 0;
};

}  // namespace rasterfeed::ackerman
