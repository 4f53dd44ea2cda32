#pragma once

#include "cli/input.h"
#include "rasterfeed/loader.h"

namespace rasterfeed::cli {

void run_preview(const Input& input, LoaderOptions options, const fs::path& indices, int count, const fs::path& out,
                 bool layers_apart = false);

}  // namespace rasterfeed::cli
