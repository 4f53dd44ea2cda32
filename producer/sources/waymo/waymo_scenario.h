#pragma once

#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

/// Whether the record is a tf.Example, the dataset's other form.
bool is_tf_example(std::string_view record);

/// Reads one of Waymo's Scenario messages. An input error names the field.
Scenario parse_waymo_scenario(std::string_view record);

}  // namespace rasterfeed
