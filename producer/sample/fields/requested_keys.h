#pragma once

#include "producer/sample/fields/other_agents.h"

namespace rasterfeed {

/// Writes the parts of measured velocities and of attributes, if the record has them.
void write_requested_keys(const View& view, const OtherAgents& others, const Record& record);

}  // namespace rasterfeed
