#pragma once

#include <yaml-cpp/yaml.h>

#include <string_view>

namespace rasterfeed {

/// Refuses one of rasterfeed's keys that stands outside its section, where it would be passed over in silence.
void refuse_misplaced_keys(const YAML::Node& root, std::string_view file);

}  // namespace rasterfeed
