#pragma once

#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

/// Writes `Features` for logs of version 1, which hold only what is drawn. Each drawn shape becomes a feature of an
/// unknown type, whose id is its number.
void write_drawn_features(const Scenes& scenes, const Maps& maps, ColumnWriter& writer);

}  // namespace rasterfeed
