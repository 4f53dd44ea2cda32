#include "cli/doctor/checks.h"
#include "common/ipc/ring.h"
#include "common/os/cores.h"

namespace rasterfeed::cli {
namespace {

// A loader's ring takes at most half of the free space. It must hold one usual sample, and is fastest from 192 MiB.
constexpr std::uint64_t least_shared_bytes = 4 << 20;
constexpr std::uint64_t ample_shared_bytes = 384 << 20;

Verdict judge_cores(const HostSurvey& survey) {
  std::string finding = fmt::format("{} of {} may be used", survey.usable_cores, survey.online_cores);
  if (survey.cores_for_this_rank < survey.usable_cores) {
    finding += fmt::format(", and {} by this rank", survey.cores_for_this_rank);
  }
  if (survey.cores_for_this_rank > 1) return {Health::ok, "cores", finding};
  return {Health::note, "cores", finding + ", so the trainer and its renderer take turns",
          "allow more (docker run --cpus, Slurm's --cpus-per-task, taskset)"};
}

Verdict judge_shared_memory(const HostSurvey& survey) {
  constexpr const char* topic = "shared memory";
  constexpr const char* enlarge = "free some, or enlarge it (docker run --shm-size=1g)";
  if (!survey.ring_failure.empty()) return {Health::wrong, topic, survey.ring_failure};
  if (survey.free_shared_bytes == UINT64_MAX) return {Health::ok, topic, "/dev/shm has no limit"};
  const std::string room = fmt::format("/dev/shm has {} MiB free", survey.free_shared_bytes >> 20);
  if (survey.free_shared_bytes < least_shared_bytes) {
    return {Health::wrong, topic, room + ", too little for usual samples", enlarge};
  }
  if (survey.free_shared_bytes < ample_shared_bytes) {
    return {Health::note, topic, room + ", so rings may be smaller than is fastest", enlarge};
  }
  return {Health::ok, topic, room};
}

}  // namespace

HostSurvey survey_host() {
  HostSurvey survey{static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)), usable_cores(), cores_for_this_rank()};
  survey.free_shared_bytes = free_shared_memory();
  try {
    if (!Ring::create({.slots = 1, .slot_bytes = 1 << 20}, "")) survey.free_shared_bytes = 0;
  } catch (const Error& error) {
    survey.ring_failure = error.what();
  }
  return survey;
}

Verdicts judge_host(const HostSurvey& survey) { return {judge_cores(survey), judge_shared_memory(survey)}; }

}  // namespace rasterfeed::cli
