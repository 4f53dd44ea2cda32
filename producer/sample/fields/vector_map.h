#pragma once

#include "common/sample/record.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// Writes l5kit's `lanes` and `crosswalks`, if the record has those parts.
void write_vector_map(const View& view, const Record& record);

}  // namespace rasterfeed
