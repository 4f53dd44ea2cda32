#pragma once

#include "common/base/wire.h"
#include "rasterfeed/renderers.h"

namespace rasterfeed {

/// What a consumer sends first to a launcher that it started itself.
struct LaunchOptions {
  RendererOptions renderers;
  int cores = 1;
  int trainer_gpu = -1;
  int job_timeout_s = 120;
  int share_window = 4096;  ///< How many samples apart trainers may be, and still share their drawing. 0: never.
};

/// Refuses counts out of range, and adds what the machine and the environment say.
LaunchOptions make_launch_options(const RendererOptions& renderers, int trainer_gpu);

/// What a launcher sends first to a renderer.
struct RendererSetup {
  std::string folder;
  std::uint64_t id = 0;
  int threads = 1;
  int gpu = 0;
  std::uint32_t gpu_required = 0;  ///< The user named this GPU, so software GL will not do.
  std::uint32_t concurrent_jobs = 0;
  bool uses_gpu = false;  ///< As in RendererTraits.
};

}  // namespace rasterfeed
