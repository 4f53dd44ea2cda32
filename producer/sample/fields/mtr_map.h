#pragma once

#include "common/sample/record.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// Writes MTR's polylines. The record must have that part.
void write_mtr_map(const View& view, const Record& record);

}  // namespace rasterfeed
