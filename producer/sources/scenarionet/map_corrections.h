#pragma once

#include "producer/sources/formats/pickle_query.h"
#include "producer/sources/scenario/scenario.h"
#include "producer/sources/scenarionet/converters.h"

namespace rasterfeed {

/// Undoes the converter's quirks in the scenario's features and lights, and notes the file's values in `recorded`.
void correct_map(const Converter& converter, PickleQuery& query, Scenario& scenario);

}  // namespace rasterfeed
