#pragma once

#include "cli/panel.h"

namespace rasterfeed::cli {

/// All channels in one picture, with the target path. With `layers_apart`, each of the config's `layers` follows alone.
std::vector<Panel> raster_panels(const Config& config, int zoom, bool layers_apart);

std::vector<LegendEntry> raster_legend(const Config& config);

}  // namespace rasterfeed::cli
