#include "launcher/supervise/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace rasterfeed {
namespace {

// Sixteen cores feed far more than a GPU can train on (docs/performance.md), so more would mostly cost memory.
constexpr int most_automatic_processes = 32;
constexpr int most_threads_for_a_gpu = 16;

Renderer choose_kind(const LaunchOptions& options) {
  if (options.renderers.kind != Renderer::automatic) return options.renderers.kind;
  if (!options.renderers.gpus.empty()) return Renderer::gl;
  return options.trainer_gpu >= 0 ? Renderer::cuda : Renderer::cpu;
}

}  // namespace

std::vector<RendererPlan> plan_renderers(const LaunchOptions& options) {
  const RendererOptions& asked = options.renderers;
  const Renderer kind = choose_kind(options);
  if (!traits_of(kind).uses_gpu) {
    const int count = asked.workers > 0 ? asked.workers : std::min(options.cores, most_automatic_processes);
    return std::vector(count, RendererPlan{.kind = kind});
  }
  const std::vector<int> gpus = asked.gpus.empty() ? std::vector{std::max(options.trainer_gpu, 0)} : asked.gpus;
  const int count = std::max<int>(asked.workers, gpus.size());
  std::vector<RendererPlan> plans(count);
  for (int i = 0; i < count; ++i) {
    plans[i] = {.kind = kind,
                .gpu = gpus[i % gpus.size()],
                .gpu_required = !asked.gpus.empty() || options.trainer_gpu >= 0,
                .threads = std::clamp(options.cores / count, 1, most_threads_for_a_gpu)};
  }
  return plans;
}

std::optional<LaunchOptions> fallback_options(LaunchOptions options) {
  const std::optional<Renderer> fallback = traits_of(choose_kind(options)).fallback;
  if (!fallback || options.renderers.kind != Renderer::automatic) return std::nullopt;
  options.renderers = {.kind = *fallback};
  return options;
}

bool offers_shapes(const LaunchOptions& options) {
  const RendererOptions& asked = options.renderers;
  return asked.kind == Renderer::cuda || (asked.kind == Renderer::automatic && asked.gpus.empty());
}

std::string describe(const std::vector<RendererPlan>& plans) {
  const RendererPlan& first = plans.at(0);
  std::string text = fmt::format("{} {} renderer{}", plans.size(), first.traits().name, plans.size() == 1 ? "" : "s");
  if (first.traits().uses_gpu) text += fmt::format(" of {} thread{}", first.threads, first.threads == 1 ? "" : "s");
  std::set<int> gpus;
  for (const RendererPlan& plan : plans) gpus.insert(plan.gpu);
  return first.gpu_required ? fmt::format("{} on GPU {}", text, fmt::join(gpus, ", ")) : text;
}

}  // namespace rasterfeed
