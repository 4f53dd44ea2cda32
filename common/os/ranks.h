#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

/// What torchrun, mpirun or srun has told this process about its place in a distributed run.
namespace rasterfeed {

/// Returns the value of an environment variable, or nullopt.
using Environment = std::function<std::optional<std::string>(const char* name)>;

std::optional<std::string> own_variable(const char* name);

/// The variable's value, if that is a non-negative integer.
std::optional<int> number_in(const Environment& environment, const char* name);

struct Ranks {
  int rank = 0;
  int world_size = 1;
  int on_host = 0;                      ///< The ranks on this host. It is 0 if nothing says so.
  std::string_view rank_variable = {};  ///< The variable that gave `rank`. Empty for a lone process.

  bool operator==(const Ranks&) const = default;
};

/// `is_slurm_task_without_terminal` tells a real task from an interactive shell whose variables it has inherited.
Ranks ranks_in(const Environment& environment, bool is_slurm_task_without_terminal = false);
Ranks own_ranks();

/// The ranks on this host when the run turns out to have `world_size` of them. Lightning and torch.multiprocessing
/// start ranks without telling the environment, usually one for each of the host's `gpus`.
int ranks_on_host(const Ranks& told, int world_size, int gpus);

}  // namespace rasterfeed
