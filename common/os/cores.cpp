#include "common/os/cores.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <fstream>

#include "common/base/cgroup.h"
#include "common/os/ancestors.h"

namespace rasterfeed {
namespace {

namespace fs = std::filesystem;

using CoreMask = std::array<cpu_set_t, 8>;  // 8,192 cores.

int count_of(const CoreMask& mask) { return CPU_COUNT_S(sizeof mask, mask.data()); }

int affinity_of(pid_t process) {
  CoreMask mask{};
  if (::sched_getaffinity(process, sizeof mask, mask.data()) != 0)
    return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
  return count_of(mask);
}

/// The cores that OpenMP binds its threads to. Empty if the process has no OpenMP, or binding is off.
CoreMask openmp_cores() {
  CoreMask mask{};
  if (!own_variable("OMP_PROC_BIND") && !own_variable("OMP_PLACES") && !own_variable("GOMP_CPU_AFFINITY")) return mask;
  const auto places = reinterpret_cast<int (*)()>(::dlsym(RTLD_DEFAULT, "omp_get_num_places"));
  const auto count_in = reinterpret_cast<int (*)(int)>(::dlsym(RTLD_DEFAULT, "omp_get_place_num_procs"));
  const auto cores_in = reinterpret_cast<void (*)(int, int*)>(::dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids"));
  if (places == nullptr || count_in == nullptr || cores_in == nullptr) return mask;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> cores(count_in(place));
    cores_in(place, cores.data());
    for (const int core : cores) CPU_SET_S(core, sizeof mask, mask.data());
  }
  return mask;
}

int own_affinity() { return std::max(affinity_of(0), count_of(openmp_cores())); }

/// The ranks' starter is the nearest ancestor that is not itself this rank. A wrapper script is this rank too.
int affinity_of_starter(const Ranks& ranks) {
  if (ranks.rank_variable.empty()) return 0;
  const std::string value = own_variable(std::string(ranks.rank_variable).c_str()).value_or("");
  const std::vector<ProcessStatus> chain = self_and_ancestors();
  for (std::size_t i = 1; i < chain.size(); ++i) {
    if (!was_started_with(chain[i].id, ranks.rank_variable, value)) return affinity_of(chain[i].id);
  }
  return 0;
}

/// Counts the cores in a file with a list such as "0-11,24".
int cores_listed_in(const fs::path& file) {
  int cores = 0;
  std::ifstream ranges(file);
  for (std::string range; std::getline(ranges, range, ',');) {
    int first = 0;
    int last = 0;
    const int numbers = std::sscanf(range.c_str(), "%6d-%6d", &first, &last);
    if (numbers > 0) cores += numbers == 2 ? last - first + 1 : 1;
  }
  return cores;
}

}  // namespace

std::optional<double> cgroup_quota(const fs::path& root) {
  std::optional<double> tightest;
  for (const fs::path& folder : cgroup_folders("cpu", root)) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) tightest = std::min(quota / period, tightest.value_or(INFINITY));
  }
  return tightest;
}

std::optional<int> cgroup_cpuset(const fs::path& root) {
  std::optional<int> fewest;
  for (const fs::path& folder : cgroup_folders("cpuset", root)) {
    for (const char* name : {"cpuset.cpus.effective", "cpuset.cpus"}) {
      if (const int cores = cores_listed_in(folder / name); cores > 0) fewest = std::min(cores, fewest.value_or(cores));
    }
  }
  return fewest;
}

int share_of_cores(const CoreSurvey& survey, int ranks_on_host, const Environment& environment) {
  // A starter may itself be bound more tightly than its ranks, as mpirun's daemons are.
  double job = std::max(survey.starter, survey.own);
  if (const auto granted = number_in(environment, "SLURM_CPUS_ON_NODE"); granted > 0)
    job = std::min<double>(job, *granted);
  job = std::min(job, std::ceil(survey.quota.value_or(job)));
  int share = std::min(survey.own, static_cast<int>(job) / std::max(ranks_on_host, 1));
  // The tasks of a step share the job's node with the tasks of other steps.
  const auto for_a_task = number_in(environment, "SLURM_CPUS_PER_TASK");
  if (for_a_task > 0 && ranks_in(environment).rank_variable == "SLURM_PROCID") share = std::min(share, *for_a_task);
  return std::max(share, 1);
}

int usable_cores() {
  const int cores = own_affinity();
  return std::clamp(static_cast<int>(std::ceil(cgroup_quota().value_or(cores))), 1, std::max(cores, 1));
}

int cores_for_one_of(int ranks_on_host) {
  const int starter = affinity_of_starter(own_ranks());
  const CoreSurvey survey{own_affinity(), std::min(starter, cgroup_cpuset().value_or(starter)), cgroup_quota()};
  return share_of_cores(survey, ranks_on_host, own_variable);
}

int cores_for_this_rank() { return cores_for_one_of(own_ranks().on_host); }

void undo_openmp_binding() {
  const CoreMask mask = openmp_cores();
  if (count_of(mask) > affinity_of(0)) ::sched_setaffinity(0, sizeof mask, mask.data());
}

}  // namespace rasterfeed
