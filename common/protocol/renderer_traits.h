#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/fail.h"
#include "rasterfeed/renderers.h"

namespace rasterfeed {

/// All that the launcher and the feed know about a kind of renderer. They read these values, and never ask which kind
/// it is, so a new kind is a new row of `renderer_traits`.
struct RendererTraits {
  Renderer kind;
  std::string_view name;     ///< As users write it, and as messages and stats show it.
  std::string_view program;  ///< The helper program that the launcher starts.
  /// How many jobs one process holds at once. With more than one, it never waits for the launcher between two.
  std::uint32_t concurrent_jobs;
  std::uint32_t job_samples;  ///< The most samples in one job.
  /// Into how many jobs each process's share of a lone batch is cut. The trainer then expands the first while the rest
  /// are drawn, which matters in a closed loop, where no other batch is under way.
  std::uint32_t jobs_a_share;
  std::size_t ring_budget;  ///< The bytes of /dev/shm that a loader's ring takes at most, unless its images are large.
  /// The process itself draws on a GPU. The launcher then starts one process for each GPU and not for each core, and
  /// asks it to finish its jobs before killing it. A loader on a GPU offers it a ring in that GPU's memory.
  bool uses_gpu;
  /// The kind that takes over if this one keeps failing and the user left the choice to us.
  std::optional<Renderer> fallback;
  std::string_view start_advice;  ///< What the user can do if the program cannot start. It may be empty.
};

inline constexpr std::array renderer_traits = {
    RendererTraits{.kind = Renderer::cpu,
                   .name = "cpu",
                   .program = "rasterfeed-cpu",
                   .concurrent_jobs = 2,
                   .job_samples = 32,
                   .jobs_a_share = 3,
                   .ring_budget = 192 << 20,
                   .uses_gpu = false,
                   .fallback = std::nullopt,
                   .start_advice = ""},
    // gl's jobs are whole batches, because each job on the trainer's GPU interrupts the trainer.
    RendererTraits{.kind = Renderer::gl,
                   .name = "gl",
                   .program = "rasterfeed-gl",
                   .concurrent_jobs = 6,
                   .job_samples = 256,
                   .jobs_a_share = 1,
                   .ring_budget = 360 << 20,
                   .uses_gpu = true,
                   .fallback = Renderer::cpu,
                   .start_advice = "install libegl1, libgl1 and a driver, or use the cpu renderer"},
    // cuda uses cpu's program. Choosing a sample's shapes takes a tenth of the time of drawing, so jobs are larger.
    RendererTraits{.kind = Renderer::cuda,
                   .name = "cuda",
                   .program = "rasterfeed-cpu",
                   .concurrent_jobs = 2,
                   .job_samples = 64,
                   .jobs_a_share = 1,
                   .ring_budget = 192 << 20,
                   .uses_gpu = false,
                   .fallback = std::nullopt,
                   .start_advice = ""},
};

/// Throws for `automatic`, which is a way to choose a kind, and for a value from a malformed message.
inline const RendererTraits& traits_of(Renderer kind) {
  const auto* found = std::ranges::find(renderer_traits, kind, &RendererTraits::kind);
  if (found == renderer_traits.end()) fail_system("there is no renderer of kind {}", static_cast<int>(kind));
  return *found;
}

}  // namespace rasterfeed
