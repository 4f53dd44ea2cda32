#include "launcher/descriptor_budget.h"

#include <sys/resource.h>

#include <algorithm>

#include "common/ipc/control_socket.h"
#include "common/os/resources.h"
#include "launcher/supervise/plan.h"

namespace rasterfeed {
namespace {

constexpr int own = 3 + ControlSocket::descriptors;  // Signals, the folder and the listener.
constexpr int passing = 6;                           // While a renderer starts, and for peers that have just left.
constexpr int for_a_renderer = 3;
constexpr int for_a_connection = 2;
constexpr int for_a_stream = 5;  // Two rings, gauges, a pool and ZeroMQ's.
constexpr int most_counted = 1024;

int most_renderers(const LaunchOptions& options) {
  const std::optional<LaunchOptions> fallback = fallback_options(options);
  return static_cast<int>(std::max(plan_renderers(options).size(), fallback ? plan_renderers(*fallback).size() : 0));
}

}  // namespace

DescriptorBudget::DescriptorBudget(const LaunchOptions& options) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 8192));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  const int renderers = most_renderers(options);
  const int fixed = own + passing + renderers * for_a_renderer;
  for_trainers_ = spare_descriptors(fixed + most_counted) - fixed;
  // There must be room for one trainer, and for `rasterfeed stats`.
  if (const int lacking = 2 * for_a_connection + for_a_stream - for_trainers_; lacking > 0) {
    fail_system("`ulimit -n` is {}, and a launcher with {} renderer{} needs {}; raise it", limit.rlim_cur, renderers,
                renderers == 1 ? "" : "s", limit.rlim_cur + lacking);
  }
}

bool DescriptorBudget::allows(std::size_t connections, std::size_t streams) const {
  return static_cast<int>(connections * for_a_connection + streams * for_a_stream) <= for_trainers_;
}

}  // namespace rasterfeed
