#pragma once

#include "common/store/photo.h"
#include "producer/draw_list/draw_list.h"
#include "producer/sample/layers/photo_sampling.h"
#include "producer/sample/world/view.h"

namespace rasterfeed {

/// The three channels of the aerial photograph. l5kit cuts a square window, turns it, trims it, scales it to a square
/// of the raster's longer side, and trims that.
class PhotoLayer {
 public:
  PhotoLayer(const fs::path& photo_folder, const Config& config);

  void add(const View& view, DrawList& list) const;

 private:
  Photo photo_;
  PhotoHead head_;
  bool upside_down_;
  int window_side_;
  std::vector<Tap> column_taps_, row_taps_;
};

}  // namespace rasterfeed
