#pragma once

#include "producer/sample/world/view.h"
#include "producer/shape_list/satellite_sampling.h"

namespace rasterfeed {

/// The three channels of the satellite image. l5kit cuts a square window, turns it, trims it, scales it to a square of
/// the raster's longer side, and trims that.
class SatelliteLayer {
 public:
  SatelliteLayer(const SatelliteImage& satellite, const Config& config);

  /// The result points into this layer and into the satellite image.
  SatelliteCrop crop(const View& view) const;

 private:
  SatelliteHead head_;
  bool upside_down_;
  int window_side_;
  std::vector<Tap> column_taps_, row_taps_;
};

}  // namespace rasterfeed
