#pragma once

#include <functional>

#include "cli/picture.h"
#include "formats/core/formats.h"
#include "rasterfeed/batch.h"
#include "rasterfeed/config.h"

namespace rasterfeed::cli {

inline constexpr Ink subject_ink = {0, 230, 80};
inline constexpr Ink others_ink = {60, 130, 255};
inline constexpr Ink target_ink = {255, 60, 220};

/// One view of a sample on a sheet.
struct Panel {
  std::string title;  ///< Empty for a sample's first panel, whose caption is the sample's ids.
  int width, height;
  double pixels_a_metre;
  /// The batch has one sample, and is on the CPU with a uint8 image.
  std::function<Picture(const Batch&)> paint;
};

/// What a colour, or a run of colours, means.
struct LegendEntry {
  std::string text;
  std::vector<Ink> inks;

  bool operator==(const LegendEntry&) const = default;
};

/// From the sample's own coordinates, in metres, to a panel's pixels.
struct PanelFrame {
  Spot operator()(double x, double y) const { return {origin.x + x * x_scale, origin.y + y * y_scale}; }

  Spot origin;
  double x_scale, y_scale;
};

/// The frame of the config's image, with each image pixel enlarged to `zoom` panel pixels.
inline PanelFrame raster_frame(const Config& config, int zoom) {
  const double x = config.ego_center[0] * config.raster_size[0];
  const double y = config.ego_center[1] * config.raster_size[1];
  const bool is_flipped = config.set_origin_to_bottom;
  const double scale = zoom / config.pixel_size;
  return {{(x + 0.5) * zoom - 0.5, ((is_flipped ? config.raster_size[1] - y : y) + 0.5) * zoom - 0.5},
          scale,
          is_flipped ? -scale : scale};
}

/// Paints a dot for each step of the path that `mask` marks as available.
inline void paint_target(const Array& positions, const Array& mask, const PanelFrame& frame, Picture& picture) {
  const auto* point = static_cast<const float*>(positions.data);
  for (std::int64_t step = 0; step < positions.shape[1]; ++step, point += positions.shape[2]) {
    const bool is_known = mask.dtype == DType::float32 ? static_cast<const float*>(mask.data)[step] != 0
                                                       : static_cast<const bool*>(mask.data)[step];
    if (is_known) picture.line(frame(point[0], point[1]), frame(point[0], point[1]), target_ink, 3);
  }
}

/// All channels in one picture, with the target path. With `layers_apart`, each of the config's `layers` follows alone.
std::vector<Panel> raster_panels(const Config& config, int zoom, bool layers_apart);
std::vector<LegendEntry> raster_legend(const Config& config);

/// A panel for one format's sketch of a sample. Beside a raster, the panel shows the raster's area, enlarged by `zoom`.
/// Without a raster, it is `side` pixels wide and high.
Panel sketch_panel(const Formats& formats, std::size_t format, int zoom, int side);
std::vector<LegendEntry> sketch_legend(const SketchStyle& style);

}  // namespace rasterfeed::cli
