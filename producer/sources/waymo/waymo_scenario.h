#pragma once

#include <optional>

#include "producer/sources/scenario/scenario.h"

namespace rasterfeed {

/// What messages call the download that the record comes from, or nothing if it is a Scenario, valid or broken.
std::optional<std::string_view> other_waymo_product(std::string_view record);

/// Reads one of Waymo's Scenario messages. An input error names the field.
Scenario parse_waymo_scenario(std::string_view record, bool lossless);

}  // namespace rasterfeed
