#pragma once

#include "cli/panel.h"

namespace rasterfeed::cli {

/// A sample's vectors, l5kit's or MTR's. Beside a raster the panel has that raster's frame, each of its pixels `zoom`
/// pixels wide. Alone it is `side` pixels wide and high.
Panel vector_panel(const Config& config, int zoom, int side);

/// Those that the panel reads.
std::vector<std::string> vector_keys(const Config& config);

std::vector<LegendEntry> vector_legend(const Config& config);

}  // namespace rasterfeed::cli
