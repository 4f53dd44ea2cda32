#pragma once

#include "cli/doctor/verdict.h"
#include "cli/input.h"

namespace rasterfeed::cli {

/// With a config and a zarr it builds the store and draws some samples. With less it only looks the files over.
Verdicts judge_data(const Input& input);

}  // namespace rasterfeed::cli
