#pragma once

#include "producer/sources/scenario/scenario_import.h"

/// ScenarioNet's form of nuScenes, nuPlan, Waymo and others: a folder of pickles, or one of those.
namespace rasterfeed {

bool is_scenarionet(const fs::path& path);
PrepareReply open_scenarionet(const ImportJob& job);

}  // namespace rasterfeed
