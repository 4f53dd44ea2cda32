#include "producer/sample/ackerman/drive.h"

#include <cmath>

namespace rasterfeed::ackerman {
namespace {

enum Value { x, y, yaw, speed };

/// Into [-pi, pi).
double wrapped(double angle) {
  constexpr double pi = std::numbers::pi;
  return angle - 2 * pi * std::floor((angle + pi) / (2 * pi));
}

}  // namespace

Motion Drive::StepState::forward(Motion change) const {
  change[x] += cosine * change[speed] - sine * motion[speed] * change[yaw];
  change[y] += sine * change[speed] + cosine * motion[speed] * change[yaw];
  return change;
}

Motion Drive::StepState::backward(Motion pull) const {
  pull[yaw] += (cosine * pull[y] - sine * pull[x]) * motion[speed];
  pull[speed] += cosine * pull[x] + sine * pull[y];
  return pull;
}

Drive::Drive(const Motion& start, std::span<const Goal> goals, const Vehicle& vehicle, Controls controls)
    : controls_(std::move(controls)),
      control_stiffness_{vehicle.weights[0] * vehicle.weights[0], vehicle.weights[1] * vehicle.weights[1]},
      reached_(goals.size()) {
  // Sums count from the start, because world coordinates are large and would round the residuals.
  Motion moved{};
  for (std::size_t step = 0; step < goals.size(); ++step) {
    StepState& now = reached_[step];
    moved[yaw] += controls_[2 * step];
    moved[speed] += controls_[2 * step + 1];
    now.cosine = std::cos(start[yaw] + moved[yaw]);
    now.sine = std::sin(start[yaw] + moved[yaw]);
    moved[x] += now.cosine * (start[speed] + moved[speed]);
    moved[y] += now.sine * (start[speed] + moved[speed]);
    for (const Value value : {x, y, yaw, speed}) {
      now.motion[value] = start[value] + moved[value];
      now.miss[value] = (start[value] - goals[step].motion[value]) + moved[value];
      if (value == yaw) now.miss[value] = wrapped(now.miss[value]);
      now.stiffness[value] = goals[step].weights[value] * goals[step].weights[value];
      cost_ += now.stiffness[value] * now.miss[value] * now.miss[value] / 2;
    }
  }
  for (std::size_t i = 0; i < controls_.size(); ++i) cost_ += control_stiffness(i) * controls_[i] * controls_[i] / 2;
}

std::vector<Step> Drive::steps() const {
  std::vector<Step> steps(reached_.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    steps[i] = {reached_[i].motion, controls_[2 * i], controls_[2 * i + 1]};
  return steps;
}

Controls Drive::gradient() const {
  Controls gradient(controls_.size());
  Motion pull{};
  for (std::size_t step = reached_.size(); step-- > 0;) {
    const StepState& now = reached_[step];
    for (const Value value : {x, y, yaw, speed}) pull[value] += now.stiffness[value] * now.miss[value];
    pull = now.backward(pull);
    for (const int i : {0, 1}) gradient[2 * step + i] = pull[yaw + i] + control_stiffness_[i] * controls_[2 * step + i];
  }
  return gradient;
}

double Drive::curvature(const Controls& a, const Controls& b) const {
  double sum = 0;
  Motion by_a{};
  Motion by_b{};
  for (std::size_t step = 0; step < reached_.size(); ++step) {
    for (const int i : {0, 1}) {
      by_a[yaw + i] += a[2 * step + i];
      by_b[yaw + i] += b[2 * step + i];
      sum += control_stiffness_[i] * a[2 * step + i] * b[2 * step + i];
    }
    const StepState& now = reached_[step];
    by_a = now.forward(by_a);
    by_b = now.forward(by_b);
    for (const Value value : {x, y, yaw, speed}) sum += now.stiffness[value] * by_a[value] * by_b[value];
  }
  return sum;
}

Drive::Solver::Solver(const Drive& drive, const Controls& damping) : drive_(drive), stages_(drive.reached_.size()) {
  // The Hessian of the cost-to-go, with respect to the motion. It is symmetric.
  std::array<Motion, 4> ahead{};
  for (std::size_t step = stages_.size(); step-- > 0;) {
    const StepState& now = drive.reached_[step];
    for (const Value value : {x, y, yaw, speed}) ahead[value][value] += now.stiffness[value];
    std::array<Motion, 4> half{};
    for (const Value row : {x, y, yaw, speed}) {
      const Motion pulled = now.backward(ahead[row]);
      for (const Value column : {x, y, yaw, speed}) half[column][row] = pulled[column];
    }
    for (const Value row : {x, y, yaw, speed}) ahead[row] = now.backward(half[row]);

    const double steering = ahead[yaw][yaw] + drive.control_stiffness_[0] + damping[2 * step];
    const double speeding = ahead[speed][speed] + drive.control_stiffness_[1] + damping[2 * step + 1];
    const double both = ahead[yaw][speed];
    const double scale = 1 / (steering * speeding - both * both);
    auto& [gain, inverse] = stages_[step];
    inverse = {{{speeding * scale, -both * scale}, {-both * scale, steering * scale}}};
    const Motion by_yaw = ahead[yaw];
    const Motion by_speed = ahead[speed];
    for (const Value column : {x, y, yaw, speed}) {
      for (const int i : {0, 1}) gain[i][column] = inverse[i][0] * by_yaw[column] + inverse[i][1] * by_speed[column];
      for (const Value row : {x, y, yaw, speed}) {
        ahead[row][column] -= by_yaw[row] * gain[0][column] + by_speed[row] * gain[1][column];
      }
    }
  }
}

Controls Drive::Solver::solve(const Controls& b) const {
  Controls solution(b.size());
  Motion pull{};
  for (std::size_t step = stages_.size(); step-- > 0;) {
    const auto& [gain, inverse] = stages_[step];
    pull = drive_.reached_[step].backward(pull);
    const std::array<double, 2> rest = {b[2 * step] - pull[yaw], b[2 * step + 1] - pull[speed]};
    for (const int i : {0, 1}) solution[2 * step + i] = inverse[i][0] * rest[0] + inverse[i][1] * rest[1];
    for (const Value value : {x, y, yaw, speed}) pull[value] += gain[0][value] * rest[0] + gain[1][value] * rest[1];
  }
  Motion change{};
  for (std::size_t step = 0; step < stages_.size(); ++step) {
    for (const int i : {0, 1}) {
      for (const Value value : {x, y, yaw, speed})
        solution[2 * step + i] -= stages_[step].gain[i][value] * change[value];
    }
    for (const int i : {0, 1}) change[yaw + i] += solution[2 * step + i];
    change = drive_.reached_[step].forward(change);
  }
  return solution;
}

}  // namespace rasterfeed::ackerman
