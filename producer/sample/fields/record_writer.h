#pragma once

#include "common/sample/record.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// Writes every key of the key table whose origin is the record.
void write_record(const View& view, const Record& record);

}  // namespace rasterfeed
