#include "producer/sample/edits/perturb.h"

#include <algorithm>
#include <cmath>

#include "common/base/limits.h"
#include "producer/sample/ackerman/fit.h"
#include "producer/sample/world/clock.h"
#include "producer/sample/world/motion.h"

namespace rasterfeed {
namespace {

/// l5kit stores a yaw as a rotation matrix, and reads it back from that.
State as_l5kit_stores(double x, double y, double yaw) { return {{x, y}, std::atan2(std::sin(yaw), std::cos(yaw))}; }

/// The pose at any time, on the line through the two nearest poses. The times must rise.
State pose_at(std::span<const double> times, std::span<const State> poses, double time) {
  const std::size_t next = std::upper_bound(times.begin() + 1, times.end() - 1, time) - times.begin();
  const double share = (time - times[next - 1]) / (times[next] - times[next - 1]);
  const auto& [from, from_yaw] = poses[next - 1];
  const auto& [to, to_yaw] = poses[next];
  return {{std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)},
          from_yaw + share * std::remainder(to_yaw - from_yaw, 2 * std::numbers::pi)};
}

/// The vehicle's limits are those of a step of 0.1 s. So the fit always takes such steps, whatever the frames' times.
std::vector<State> perturbed_at_times(std::span<const double> times, std::span<const State> path,
                                      const SamplePerturbation& perturbation) {
  constexpr double usual_step = 0.1;
  const double steps = std::clamp<double>(std::round(times.back() / usual_step), 1, limits::future_frames);
  const double step = std::max(usual_step, times.back() / limits::future_frames);
  std::vector<double> even_times;
  std::vector<State> even_path;
  for (int i = 0; i <= steps; ++i) even_path.push_back(pose_at(times, path, even_times.emplace_back(i * step)));
  const std::vector<State> fitted = perturbed_path<double>(even_path, perturbation);
  std::vector<State> result;
  for (const double time : times) {
    const auto [position, yaw] = pose_at(even_times, fitted, time);
    result.push_back(as_l5kit_stores(position.x, position.y, yaw));
  }
  return result;
}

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
  // A format that counts in seconds may read any frame of its future.
  const bool counts_seconds = config.seconds_seen.future > 0;
  const std::uint64_t stride = counts_seconds ? 1 : config.future_step_size;
  const Clock clock(world.scene().timestamps, world.conventions(), config.step_time);
  const std::uint64_t last = frame + std::max(std::uint64_t{1} * config.future_num_frames * config.future_step_size,
                                              clock.frames_around(frame, {.future = config.seconds_seen.future}).after);
  const bool follows_l5kit = world.conventions().follows_l5kit && !counts_seconds;
  if ((last == frame && !counts_seconds) || (follows_l5kit && last >= world.frames())) return edits;
  std::vector<std::uint64_t> frames;
  std::vector<double> times;
  std::vector<State> path;
  for (std::uint64_t at = frame; at <= last && at < world.frames(); at += stride) {
    if (at != frame && !world.has_ego_pose(at)) continue;
    const State& state = path.emplace_back(world.state({true, at}));
    // The sample then fails with the error that it has without a perturbation.
    if (!(std::abs(state.position.x) + std::abs(state.position.y) + std::abs(state.yaw) < most_metres)) return edits;
    times.push_back(frames.empty() ? 0 : times.back() + seconds_between(world, config, frames.back(), at));
    frames.push_back(at);
  }
  // Whether the present pose moves must not tell whether it has a future. The fit needs a goal, so it stands still.
  if (path.size() < 2) {
    path.push_back(path.front());
    times.push_back(config.step_time);
  }
  path = follows_l5kit && stride == 1 ? perturbed_path<float>(path, perturbation)
                                      : perturbed_at_times(times, path, perturbation);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    edits.ego.push_back({frames[i], path[i].position.x, path[i].position.y, path[i].yaw});
  }
  return edits;
}

}  // namespace rasterfeed
