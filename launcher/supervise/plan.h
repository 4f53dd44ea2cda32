#pragma once

#include <string>
#include <vector>

#include "common/protocol/launch_options.h"
#include "common/protocol/renderer_traits.h"

namespace rasterfeed {

/// How to start one renderer process. Those that replace it are started in the same way.
struct RendererPlan {
  Renderer kind = Renderer::cpu;
  int gpu = 0;
  bool gpu_required = false;
  int threads = 1;

  const RendererTraits& traits() const { return traits_of(kind); }
};

/// One plan for each process. There is at least one, and all are of one kind.
std::vector<RendererPlan> plan_renderers(const LaunchOptions& options);

/// The options for the renderers that take over if the planned ones keep failing. There are none if the user chose the
/// kind, or if that kind has no fallback.
std::optional<LaunchOptions> fallback_options(LaunchOptions options);

/// Such as "4 cpu renderers".
std::string describe(const std::vector<RendererPlan>& plans);

/// Whether loaders on a GPU should draw with CUDA. They should not if the user has chosen another way to draw.
bool offers_shapes(const LaunchOptions& options);

}  // namespace rasterfeed
