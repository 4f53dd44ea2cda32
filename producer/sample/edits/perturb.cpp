#include "producer/sample/edits/perturb.h"

#include <cmath>

#include "producer/sample/ackerman/fit.h"

namespace rasterfeed {
namespace {

/// l5kit keeps a yaw as a rotation matrix, and reads it back from that.
State as_l5kit_stores(double x, double y, double yaw) { return {{x, y}, std::atan2(std::sin(yaw), std::cos(yaw))}; }

}  // namespace

template <typename Real>
std::vector<State> perturbed_path(std::span<const State> path, const SamplePerturbation& perturbation) {
  const auto rounded = [&](std::size_t i) {
    return std::array{Real(path[i].position.x), Real(path[i].position.y), Real(path[i].yaw)};
  };
  std::vector<ackerman::Goal> goals;
  Real distance = 0;
  for (std::size_t i = 1; i < path.size(); ++i) {
    const auto [x, y, yaw] = rounded(i);
    const Real dx = x - rounded(i - 1)[0];
    const Real dy = y - rounded(i - 1)[1];
    const Real speed = std::sqrt(dx * dx + dy * dy);
    distance += speed;
    goals.push_back({.motion = {x, y, yaw, speed}, .weights = {1, 1, 1, 0}});
  }

  Offset offset = perturbation.offset;
  if (distance < perturbation.min_displacement) offset.lateral = offset.yaw = 0;
  const auto [x, y, yaw] = rounded(0);
  const double cosine = std::cos(double{yaw});
  const double sine = std::sin(double{yaw});
  const ackerman::Motion start = {x + (cosine * offset.longitudinal - sine * offset.lateral),
                                  y + (sine * offset.longitudinal + cosine * offset.lateral), yaw + offset.yaw,
                                  goals.at(0).motion[3]};

  std::vector<State> result = {as_l5kit_stores(start[0], start[1], start[2])};
  for (const ackerman::Step& step : ackerman::fit(start, goals)) {
    result.push_back(as_l5kit_stores(step.motion[0], step.motion[1], step.motion[2]));
  }
  return result;
}

template std::vector<State> perturbed_path<float>(std::span<const State>, const SamplePerturbation&);

SceneEdits perturbation_edits(const World& world, const Config& config, std::uint64_t frame,
                              const SamplePerturbation& perturbation) {
  constexpr double most_metres = 1e9;
  SceneEdits edits{.end_frame = world.frames()};
  const std::uint64_t stride = config.future_step_size;
  const std::uint64_t last = frame + config.future_num_frames * stride;
  if (last == frame || last >= world.frames()) return edits;
  std::vector<State> path;
  for (std::uint64_t at = frame; at <= last; at += stride) {
    const State& state = path.emplace_back(world.state({true, at}));
    // The sample then fails with the error that it has without a perturbation.
    if (!(std::abs(state.position.x) + std::abs(state.position.y) + std::abs(state.yaw) < most_metres)) return edits;
  }
  const auto perturb = world.conventions().perturbs_in_float32 ? perturbed_path<float> : perturbed_path<double>;
  for (const auto& [position, yaw] : perturb(path, perturbation)) {
    edits.ego.push_back({frame + edits.ego.size() * stride, position.x, position.y, yaw});
  }
  return edits;
}

}  // namespace rasterfeed
