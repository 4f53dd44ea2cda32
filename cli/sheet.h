#pragma once

#include <optional>

#include "cli/panel.h"
#include "formats/core/formats.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed::cli {

/// A contact sheet: samples side by side, each with its ids and a scale bar, and a legend along the bottom.
class Sheet {
 public:
  struct Options {
    int samples;
    bool layers_apart;  ///< Whether each of the config's `layers` also gets a panel of its own.
    int side;           ///< A smaller image is enlarged by a whole factor, up to this many pixels.
  };
  Sheet(const Config& config, Options options);

  /// The keys that add() needs.
  const std::vector<std::string>& keys() const { return keys_; }
  /// The batch has one sample, and is on the CPU with a uint8 image. `index` is the number that the user knows it by.
  void add(const Batch& batch, const Dataset& dataset, std::optional<std::int64_t> index);
  /// Returns the PNG and resets the sheet, so that later samples start again from the first cell.
  std::string finish();

 private:
  void write_caption(int left, int top, const Panel& panel, const std::string& first, const std::string& second);
  /// Returns the legend's height.
  int write_legend(int top, int width, const std::vector<LegendEntry>& legend);

  Formats formats_;
  std::vector<std::string> keys_;
  std::vector<Panel> panels_;  ///< The panels of one sample.
  int columns_ = 0;
  int cell_width_ = 0;
  int cell_height_ = 0;
  int next_cell_ = 0;
  int cells_a_sample_ = 0;
  Picture picture_{0, 0, {}};
};

}  // namespace rasterfeed::cli
