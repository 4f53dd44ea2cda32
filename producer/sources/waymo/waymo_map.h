#pragma once

#include "producer/sources/formats/protobuf_fields.h"
#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

/// Reads a Scenario message's map features and signals. The scenario must have its timestamps.
void read_waymo_map(protobuf::pbf_reader message, bool lossless, Scenario& scenario);

}  // namespace rasterfeed
