#pragma once

#include <string_view>

#include "common/config/yaml_tree.h"
#include "rasterfeed/config.h"

namespace rasterfeed {

/// Refuses a setting that would be passed over in silence: it is misspelt, stands outside its section, or is for other
/// inputs than the config's. Of `config`, only the inputs are read.
void refuse_misplaced_keys(const YamlNode& root, std::string_view file, const Config& config);

/// Whether that check could take this word for one of rasterfeed's keys or sections.
bool resembles_a_setting(std::string_view word);

}  // namespace rasterfeed
