#include "common/os/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

namespace rasterfeed {
namespace {

namespace fs = std::filesystem;

std::optional<double> quota_in(const fs::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::optional<double> own_quota() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":cpu,") == std::string::npos && line.find(":cpu:") == std::string::npos) continue;
    const std::string group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (const auto quota = cgroup_quota(unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group)) return quota;
  }
  return std::nullopt;
}

int affinity_of(pid_t process) {
  cpu_set_t masks[8];  // 8,192 cores.
  if (::sched_getaffinity(process, sizeof masks, masks) != 0) return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
  return CPU_COUNT_S(sizeof masks, masks);
}

int ranks_on_host() {
  for (const char* name : {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_NTASKS_PER_NODE"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && std::atoi(value) > 0) return std::atoi(value);
  }
  return 1;
}

}  // namespace

std::optional<double> cgroup_quota(const fs::path& root, const fs::path& group) {
  std::optional<double> tightest = quota_in(root);
  fs::path folder = root;
  for (const fs::path& part : group.relative_path()) {
    folder /= part;
    if (const auto quota = quota_in(folder)) tightest = std::min(*quota, tightest.value_or(*quota));
  }
  return tightest;
}

int usable_cores() {
  const int cores = affinity_of(0);
  return std::clamp(static_cast<int>(std::ceil(own_quota().value_or(cores))), 1, std::max(cores, 1));
}

int cores_for_this_rank() {
  // A rank that was bound to fewer cores than its parent has its part already.
  if (affinity_of(0) < affinity_of(::getppid())) return usable_cores();
  return std::max(usable_cores() / ranks_on_host(), 1);
}

}  // namespace rasterfeed
