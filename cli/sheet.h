#pragma once

#include <optional>

#include "cli/panel.h"
#include "formats/core/formats.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed::cli {

/// Samples side by side, for people. Each has its ids and a scale under it, and a legend runs along the bottom.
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
  /// It also starts the sheet afresh, so that later samples take the places of these.
  std::string finish();

 private:
  void write_caption(int left, int top, const Panel& panel, const std::string& first, const std::string& second);
  /// Returns its height.
  int write_legend(int top, int width, const std::vector<LegendEntry>& legend);

  Formats formats_;
  std::vector<std::string> keys_;
  std::vector<Panel> panels_;  ///< Those of one sample.
  int columns_ = 0;
  int cell_width_ = 0;
  int cell_height_ = 0;
  int next_cell_ = 0;
  int cells_a_sample_ = 0;
  Picture picture_{0, 0, {}};
};

}  // namespace rasterfeed::cli
