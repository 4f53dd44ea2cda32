#include "common/os/ranks.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "common/os/ancestors.h"

namespace rasterfeed {
namespace {

struct RankVariables {
  const char* rank;
  const char* world_size;
  const char* on_host;
};

// The innermost starter comes first: torchrun may run under mpirun, and either under srun. Slurm comes after these.
constexpr std::array starters = {
    RankVariables{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    RankVariables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    RankVariables{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"},
    RankVariables{"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
};

/// Reads a node's count from a list of Slurm's. "4(x2),3" means two nodes with 4 tasks, and then one with 3.
int tasks_on_node(const std::string& list, int node) {
  std::istringstream entries(list);
  for (std::string entry; std::getline(entries, entry, ',');) {
    int tasks = 0;
    int nodes = 1;
    if (std::sscanf(entry.c_str(), "%9d(x%9d)", &tasks, &nodes) < 1 || tasks < 0 || nodes < 1) break;
    if (node < nodes) return tasks;
    node -= nodes;
  }
  return 0;
}

/// Only a step's own variables count. SLURM_NTASKS is also set in a batch script that runs one process.
std::optional<Ranks> slurm_step_in(const Environment& environment, bool is_task_without_terminal) {
  const auto rank = number_in(environment, "SLURM_PROCID");
  const auto tasks = number_in(environment, "SLURM_STEP_NUM_TASKS");
  const auto list = environment("SLURM_STEP_TASKS_PER_NODE");
  if (!rank || !tasks) return std::nullopt;
  // `srun --pty` runs only its task 0, which is an interactive shell.
  if (environment("SLURM_PTY_PORT") && *rank == 0 && !is_task_without_terminal) return std::nullopt;
  const int on_host = list ? tasks_on_node(*list, number_in(environment, "SLURM_NODEID").value_or(0)) : 0;
  return Ranks{*rank, *tasks, on_host, "SLURM_PROCID"};
}

}  // namespace

std::optional<std::string> own_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::optional<int> number_in(const Environment& environment, const char* name) {
  const std::string text = environment(name).value_or("");
  int number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() && number >= 0 ? std::optional(number)
                                                                                  : std::nullopt;
}

Ranks ranks_in(const Environment& environment, bool is_slurm_task_without_terminal) {
  std::vector<Ranks> layers;
  for (const RankVariables& names : starters) {
    const auto rank = number_in(environment, names.rank);
    const auto world_size = number_in(environment, names.world_size);
    const auto on_host = number_in(environment, names.on_host);
    // srun sets PMI's rank and size too, also for an interactive shell. Only mpirun adds the count on the host.
    const bool is_sruns = names.rank == std::string_view("PMI_RANK") && !on_host && environment("SLURM_STEP_NUM_TASKS");
    if (rank && world_size && !is_sruns) layers.push_back({*rank, *world_size, on_host.value_or(0), names.rank});
  }
  if (const auto step = slurm_step_in(environment, is_slurm_task_without_terminal)) layers.push_back(*step);

  Ranks ranks = layers.empty() ? Ranks{} : layers.front();
  // A wrapper script often copies mpirun's or srun's numbers into RANK and WORLD_SIZE, but not the count on the host.
  for (const Ranks& outer : layers) {
    if (ranks.on_host == 0 && outer.world_size == ranks.world_size) ranks.on_host = outer.on_host;
  }
  for (const RankVariables& names : starters) {
    if (layers.empty() && ranks.on_host == 0) ranks.on_host = number_in(environment, names.on_host).value_or(0);
  }
  return ranks;
}

Ranks own_ranks() {
  if (!own_variable("SLURM_PTY_PORT")) return ranks_in(own_variable);
  const std::vector<ProcessStatus> chain = self_and_ancestors();
  const auto slurm = std::ranges::find(chain, "slurmstepd", &ProcessStatus::name);
  const auto has_terminal = [](const ProcessStatus& process) { return process.has_terminal; };
  return ranks_in(own_variable, slurm != chain.end() && std::none_of(chain.begin(), slurm, has_terminal));
}

int ranks_on_host(const Ranks& told, int world_size, int gpus) {
  if (told.on_host == 0) return std::max(gpus > 0 ? std::min(world_size, gpus) : world_size, 1);
  if (told.rank_variable.empty()) return told.on_host;
  // Each process that the starter launched may itself have started several ranks.
  return told.on_host * std::max(world_size / std::max(told.world_size, 1), 1);
}

}  // namespace rasterfeed
