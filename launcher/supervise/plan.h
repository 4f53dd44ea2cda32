#pragma once

#include <string>
#include <vector>

#include "common/protocol/launch_options.h"

namespace rasterfeed {

/// The place of one renderer process, which its replacements take over.
struct Seat {
  Renderer kind = Renderer::cpu;
  int gpu = 0;
  bool gpu_required = false;
  int threads = 1;

  std::uint32_t concurrent_jobs() const { return kind == Renderer::gl ? 6 : 2; }
  std::uint32_t job_samples() const { return kind == Renderer::gl ? 256 : 32; }
  std::string name() const { return kind == Renderer::gl ? "gl" : "cpu"; }
};

std::vector<Seat> plan_seats(const LaunchOptions& options);

/// Such as "4 cpu renderers".
std::string describe(const std::vector<Seat>& seats);

}  // namespace rasterfeed
