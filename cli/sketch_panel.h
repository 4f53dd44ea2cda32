#pragma once

#include "cli/panel.h"
#include "formats/core/formats.h"

namespace rasterfeed::cli {

/// What one of the formats sketches of a sample. Beside a raster the panel has that raster's frame, each of its pixels
/// `zoom` pixels wide. Alone it is `side` pixels wide and high.
Panel sketch_panel(const Formats& formats, std::size_t format, int zoom, int side);

std::vector<LegendEntry> sketch_legend(const SketchStyle& style);

}  // namespace rasterfeed::cli
