#pragma once

#include <filesystem>
#include <optional>

#include "common/os/ranks.h"

namespace rasterfeed {

/// The cores that this process may really use: its affinity mask, capped by its cgroup's quota.
int usable_cores();

/// This process's part of the cores, where torchrun, srun or mpirun started several ranks on the host.
int cores_for_this_rank();
/// Like cores_for_this_rank(), for a caller that knows the number of ranks on the host.
int cores_for_one_of(int ranks_on_host);

/// With OMP_PROC_BIND, OpenMP binds the thread that loads it to one core, and new threads and processes inherit that.
/// This gives the calling thread all the cores that OpenMP was given. Without such a binding it does nothing.
void undo_openmp_binding();

/// What the system says about a rank's cores.
struct CoreSurvey {
  int own = 1;      ///< The cores in the rank's affinity mask.
  int starter = 1;  ///< The cores of the process that started the ranks, within the job's cpuset.
  std::optional<double> quota = {};
};

/// The lesser of a rank's own cores and an equal share of the job's. A mask alone misleads: mpirun binds several ranks
/// to one whole socket, and Slurm may not bind at all.
int share_of_cores(const CoreSurvey& survey, int ranks_on_host, const Environment& environment);

/// The tightest CPU quota, in cores, of this process's cgroup and those above it. `root` stands for /.
std::optional<double> cgroup_quota(const std::filesystem::path& root = "/");
/// The cores in this process's cpuset, if it is in one.
std::optional<int> cgroup_cpuset(const std::filesystem::path& root = "/");

}  // namespace rasterfeed
