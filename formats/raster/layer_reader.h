#pragma once

#include "common/config/yaml_section.h"
#include "rasterfeed/config.h"

namespace rasterfeed {

/// One entry of `layers`: a name, a list of names, or a mapping of names to colours or to options.
RasterLayer read_layer(const YamlValue& value);

}  // namespace rasterfeed
