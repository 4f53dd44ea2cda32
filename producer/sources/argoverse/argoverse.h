#pragma once

#include "producer/sources/scenario/scenario_import.h"

/// Argoverse 2 Motion Forecasting: a split's folder of scenario folders, or one of those.
namespace rasterfeed {

bool is_argoverse(const fs::path& path);
PrepareReply open_argoverse(const ImportJob& job);

}  // namespace rasterfeed
