#pragma once

#include <filesystem>
#include <optional>

namespace rasterfeed {

/// The cores that this process may really use: its affinity mask, capped by its cgroup's quota.
int usable_cores();

/// This process's part of usable_cores(), where torchrun, Slurm or MPI started several ranks on the host.
int cores_for_this_rank();

/// The tightest CPU quota, in cores, from the cgroup `group` up to the hierarchy's `root`.
std::optional<double> cgroup_quota(const std::filesystem::path& root, const std::filesystem::path& group);

}  // namespace rasterfeed
