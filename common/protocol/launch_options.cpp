#include "common/protocol/launch_options.h"

#include <algorithm>

#include "common/base/limits.h"
#include "common/os/cores.h"
#include "common/protocol/renderer_traits.h"
#include "common/protocol/timeout.h"

namespace rasterfeed {

LaunchOptions make_launch_options(const RendererOptions& renderers, int trainer_gpu) {
  if (renderers.workers < 0 || renderers.workers > limits::workers) {
    fail_input("workers is {}; give 1 to {}, or leave it out for one a core", renderers.workers, limits::workers);
  }
  if (renderers.gpus.size() > limits::workers || std::ranges::any_of(renderers.gpus, [](int gpu) { return gpu < 0; })) {
    fail_input("the render GPUs must be CUDA device numbers, from 0");
  }
  if (renderers.kind == Renderer::cuda) {
    if (renderers.gpus.size() > 1 ||
        (trainer_gpu >= 0 && !renderers.gpus.empty() && renderers.gpus[0] != trainer_gpu)) {
      fail_input(
          "the cuda renderer draws on the one GPU that gets the batches; leave out the render GPUs, or choose gl");
    }
  } else if (renderers.kind != Renderer::automatic && !traits_of(renderers.kind).uses_gpu && !renderers.gpus.empty()) {
    fail_input("the {} renderer uses no GPU; leave out the render GPUs, or choose gl", traits_of(renderers.kind).name);
  }
  LaunchOptions options{renderers, cores_for_this_rank(), trainer_gpu};
  options.job_timeout_s = timeout_seconds();
  return options;
}

}  // namespace rasterfeed
