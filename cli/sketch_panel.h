#pragma once

#include "cli/panel.h"
#include "formats/core/formats.h"

namespace rasterfeed::cli {

/// A panel for one format's sketch of a sample. Beside a raster, the panel shows the raster's area, enlarged by `zoom`.
/// Without a raster, it is `side` pixels wide and high.
Panel sketch_panel(const Formats& formats, std::size_t format, int zoom, int side);

std::vector<LegendEntry> sketch_legend(const SketchStyle& style);

}  // namespace rasterfeed::cli
