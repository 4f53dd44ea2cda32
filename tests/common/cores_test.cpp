#include "common/os/cores.h"

#include <sstream>

#include "common/os/files.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

/// From "NAME=value NAME=value".
Environment environment_of(const std::string& assignments) {
  return [assignments](const char* name) -> std::optional<std::string> {
    std::istringstream words(assignments);
    for (std::string word; words >> word;) {
      if (word.starts_with(name + std::string("="))) return word.substr(word.find('=') + 1);
    }
    return std::nullopt;
  };
}

const std::string batch_script = "SLURM_PROCID=0 SLURM_NTASKS=16 SLURM_NTASKS_PER_NODE=16 SLURM_TASKS_PER_NODE=16 ";
const std::string shell = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=4 SLURM_PTY_PORT=40000 ";
const std::string step = "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE=8 ";
const std::string uneven_step = "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_STEP_TASKS_PER_NODE=4(x2),3 ";
const std::string one_task = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_TASKS_PER_NODE=1 ";
const std::string torchrun = "RANK=5 WORLD_SIZE=16 LOCAL_WORLD_SIZE=8 ";
const std::string mpirun = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=8 ";

TEST(Ranks, ComeFromTheInnermostStarter) {
  const std::pair<std::string, std::array<int, 3>> cases[] = {
      {"", {0, 1, 0}},
      {batch_script, {0, 1, 0}},
      {shell, {0, 1, 0}},
      {shell + "PMI_RANK=0 PMI_SIZE=4", {0, 1, 0}},
      {step, {3, 8, 8}},
      {step + "SLURM_PTY_PORT=40000", {3, 8, 8}},
      {uneven_step + "SLURM_NODEID=1", {9, 11, 4}},
      {uneven_step + "SLURM_NODEID=2", {9, 11, 3}},
      {uneven_step + "SLURM_NODEID=3", {9, 11, 0}},
      {torchrun + one_task, {5, 16, 8}},
      {torchrun + shell, {5, 16, 8}},
      {mpirun + batch_script, {2, 8, 8}},
      {mpirun + one_task, {2, 8, 8}},
      {"PMI_RANK=1 PMI_SIZE=6 MPI_LOCALNRANKS=3 " + one_task, {1, 6, 3}},
      {"RANK=3 WORLD_SIZE=8 " + step, {3, 8, 8}},
      {"RANK=3 WORLD_SIZE=8", {3, 8, 0}},
      {"RANK= WORLD_SIZE=8", {0, 1, 0}},
      {"RANK=-1 WORLD_SIZE=8x", {0, 1, 0}},
  };
  for (const auto& [variables, wanted] : cases) {
    const Ranks ranks = ranks_in(environment_of(variables));
    EXPECT_EQ((std::array{ranks.rank, ranks.world_size, ranks.on_host}), wanted) << variables;
  }
  EXPECT_EQ(ranks_in(environment_of(shell), true).world_size, 4) << "task 0 of a step that a shell started";
}

TEST(Ranks, OnAHostIncludeThoseThatAFrameworkStarted) {
  const std::tuple<std::string, int, int, int> cases[] = {
      {"", 1, 8, 1},    {"", 4, 8, 4},       {"", 16, 8, 8},       {"", 3, 0, 3},
      {shell, 2, 4, 2}, {one_task, 8, 8, 8}, {torchrun, 16, 1, 8}, {batch_script, 1, 8, 1},
  };
  for (const auto& [variables, world_size, gpus, wanted] : cases) {
    EXPECT_EQ(ranks_on_host(ranks_in(environment_of(variables)), world_size, gpus), wanted) << variables << world_size;
  }
}

TEST(Cores, OfARankAreTheLesserOfItsOwnAndItsShareOfTheJobs) {
  struct Case {
    const char* name;
    std::string variables;
    CoreSurvey survey;
    int wanted;
  };
  const Case cases[] = {
      {"a lone process in a batch script", batch_script + "SLURM_CPUS_ON_NODE=16 SLURM_CPUS_PER_TASK=1", {16, 0}, 16},
      {"a job that Slurm does not confine", batch_script + "SLURM_CPUS_ON_NODE=16", {96, 0}, 16},
      {"an interactive shell", shell, {16, 0}, 16},
      {"a task bound to its part", step, {12, 96}, 12},
      {"a task that is not bound", step, {96, 96}, 12},
      {"a task of a small step in a large job", step + "SLURM_CPUS_PER_TASK=2", {96, 96}, 2},
      {"ranks that mpirun bound to a socket", mpirun, {48, 96}, 12},
      {"ranks that mpirun bound to a core", mpirun, {1, 96}, 1},
      {"torchrun in one task", torchrun + one_task + "SLURM_CPUS_PER_TASK=48", {48, 48}, 6},
      {"a starter that is bound more tightly", mpirun, {96, 1}, 12},
      {"a container's quota", torchrun, {96, 96, 15.5}, 2},
      {"more ranks than cores", torchrun, {2, 2}, 1},
  };
  for (const Case& row : cases) {
    const Environment environment = environment_of(row.variables);
    EXPECT_EQ(share_of_cores(row.survey, ranks_in(environment).on_host, environment), row.wanted) << row.name;
  }
}

class Cgroups : public Sandbox {
 protected:
  void put(const std::string& path, std::string_view text) {
    make_folders((data / path).parent_path());
    write_file(data / path, text);
  }
};

TEST_F(Cgroups, OfVersion2GiveTheTightestQuotaAndCpuset) {
  put("proc/self/cgroup", "0::/job/task\n");
  put("sys/fs/cgroup/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(data), std::nullopt);
  EXPECT_EQ(cgroup_cpuset(data), std::nullopt);
  put("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  put("sys/fs/cgroup/job/task/cpu.max", "800000 100000\n");
  put("sys/fs/cgroup/job/cpuset.cpus.effective", "0-11,24,48-50\n");
  put("sys/fs/cgroup/job/task/cpuset.cpus", "\n");
  EXPECT_EQ(cgroup_quota(data), 2.5);
  EXPECT_EQ(cgroup_cpuset(data), 16);
}

TEST_F(Cgroups, OfVersion1AreFoundWhateverTheOrderOfTheirControllers) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/job\n0::/\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "400000\n");
  put("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpuset/other/cpuset.cpus", "4-9\n");
  EXPECT_EQ(cgroup_quota(data), 4);
  EXPECT_EQ(cgroup_cpuset(data), 6);
}

}  // namespace
}  // namespace rasterfeed::test
