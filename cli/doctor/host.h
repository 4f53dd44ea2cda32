#pragma once

#include <cstdint>

#include "cli/doctor/verdict.h"

namespace rasterfeed::cli {

struct HostSurvey {
  int online_cores = 0;
  int usable_cores = 0;
  int cores_for_this_rank = 0;
  std::uint64_t free_shared_bytes = 0;
  std::string ring_failure;  ///< Why a small ring could not be made.
};

HostSurvey survey_host();
Verdicts judge_host(const HostSurvey& survey);

}  // namespace rasterfeed::cli
