#pragma once

#include "producer/sources/lyft/lyft_map_reader.h"
#include "producer/sources/store/feature_rows.h"

namespace rasterfeed {

/// All but the points of a lane or a traffic control. `by_id` leads to a lane's road, which has its speed limit.
MapFeature read_lyft_feature(const MapElement& element, const ElementsById& by_id);

}  // namespace rasterfeed
