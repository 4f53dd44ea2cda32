#pragma once

#include "common/sample/record.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// Writes MTR's keys of the centre object and of all objects, if the record has those parts.
void write_mtr_agents(const View& view, const Record& record);

}  // namespace rasterfeed
