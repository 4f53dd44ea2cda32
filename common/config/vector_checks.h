#pragma once

#include <string_view>

#include "rasterfeed/config.h"

namespace rasterfeed {

/// The part of check_config() that is about vectors and attributes.
void check_vector_settings(const Config& config, std::string_view name);

}  // namespace rasterfeed
