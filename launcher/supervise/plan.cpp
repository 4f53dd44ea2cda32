#include "launcher/supervise/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace rasterfeed {
namespace {

// docs/performance.md has the measurements behind these.
constexpr int fewest_cores_for_cpu = 6;
constexpr int most_automatic_cpu_renderers = 32;
constexpr int most_gl_threads = 16;

Renderer choose_kind(const LaunchOptions& options) {
  if (options.renderers.kind != Renderer::automatic) return options.renderers.kind;
  if (!options.renderers.gpus.empty()) return Renderer::gl;
  // Drawing on the trainer's GPU takes time from the trainer, so it pays only where the cores cannot keep up.
  const bool cores_are_few = options.cores < fewest_cores_for_cpu && options.renderers.workers == 0;
  return options.trainer_gpu >= 0 && cores_are_few ? Renderer::gl : Renderer::cpu;
}

}  // namespace

std::vector<Seat> plan_seats(const LaunchOptions& options) {
  const RendererOptions& asked = options.renderers;
  if (choose_kind(options) == Renderer::cpu) {
    return std::vector<Seat>(asked.workers > 0 ? asked.workers : std::min(options.cores, most_automatic_cpu_renderers));
  }
  const std::vector<int> gpus = asked.gpus.empty() ? std::vector{std::max(options.trainer_gpu, 0)} : asked.gpus;
  const int count = std::max<int>(asked.workers, gpus.size());
  std::vector<Seat> seats(count);
  for (int i = 0; i < count; ++i) {
    seats[i] = {.kind = Renderer::gl,
                .gpu = gpus[i % gpus.size()],
                .gpu_required = !asked.gpus.empty() || options.trainer_gpu >= 0,
                .threads = std::clamp(options.cores / count, 1, most_gl_threads)};
  }
  return seats;
}

std::string describe(const std::vector<Seat>& seats) {
  const Seat& first = seats.at(0);
  std::string text = fmt::format("{} {} renderer{}", seats.size(), first.name(), seats.size() == 1 ? "" : "s");
  if (first.kind == Renderer::gl) text += fmt::format(" of {} thread{}", first.threads, first.threads == 1 ? "" : "s");
  std::set<int> gpus;
  for (const Seat& seat : seats) gpus.insert(seat.gpu);
  return first.gpu_required ? fmt::format("{} on GPU {}", text, fmt::join(gpus, ", ")) : text;
}

}  // namespace rasterfeed
