#pragma once

#include "producer/sources/scenario/scenario_rows.h"

namespace rasterfeed::fuzz {

/// Writes all the stores of one losslessly converted scenario, and reads them as a renderer does.
void store_scenario(const ScenarioRows& rows);

}  // namespace rasterfeed::fuzz
