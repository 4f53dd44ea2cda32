#pragma once

#include "cli/doctor/verdict.h"
#include "cli/input.h"

namespace rasterfeed::cli {

/// Given a config and a dataset, builds the store and draws some samples. Otherwise only inspects the files.
Verdicts judge_data(const Input& input);

}  // namespace rasterfeed::cli
