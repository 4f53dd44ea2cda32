#include "cli/sheet.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/fail.h"
#include "common/config/config.h"

namespace rasterfeed::cli {
namespace {

constexpr int gap = 6;
constexpr int caption_height = 2 * Picture::line_height + 3;
constexpr int least_cell_width = 224;  // A caption needs this much.
constexpr int scale_width = 72;
constexpr std::int64_t most_pixels = 1 << 27;
constexpr Ink paper = {238, 238, 238};
constexpr Ink lettering = {30, 30, 30};

/// The longest of 1, 2, 5, 10, 20 and so on, and of their tenths, that is no longer than `most`.
double round_length(double most) {
  const double power = std::pow(10, std::floor(std::log10(most)));
  return power * (most >= 5 * power ? 5 : most >= 2 * power ? 2 : 1);
}

std::string shortened(const std::string& text, int pixels) {
  const auto room = static_cast<std::size_t>(std::max(pixels / Picture::letter_width, 3));
  return text.size() <= room ? text : text.substr(0, room - 2) + "..";
}

template <typename Item>
void add_missing(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
}

Ink ink_at(const std::vector<Ink>& inks, double share) {
  const double place = share * static_cast<double>(inks.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const Ink& next = inks[std::min(below + 1, inks.size() - 1)];
  Ink ink{};
  for (std::size_t i = 0; i < 3; ++i) {
    ink[i] = static_cast<int>(std::lerp(inks[below][i], next[i], place - static_cast<double>(below)));
  }
  return ink;
}

}  // namespace

Sheet::Sheet(const Config& config, Options options) : formats_(config), keys_{"index"} {
  const auto [samples, layers_apart, side] = options;
  if (layers_apart && config.layers.empty()) {
    fail_input("--layers shows each of the config's raster_params.layers alone, and it has none; leave the flag out");
  }
  const int zoom = std::max(side / std::ranges::max(config.raster_size), 1);
  std::vector<LegendEntry> legend;
  if (has_raster(config)) {
    panels_ = raster_panels(config, zoom, layers_apart);
    legend = raster_legend(config);
  }
  for (std::size_t format = 0; format < formats_.chosen().size(); ++format) {
    if (const auto style = formats_.chosen()[format]->sketch_style()) {
      panels_.push_back(sketch_panel(formats_, format, zoom, side));
      add_missing(legend, sketch_legend(*style));
    }
  }
  if (panels_.empty()) fail_input("the config's formats have no preview; add raster to sample_params.inputs");
  for (const std::size_t field : formats_.fields().wanted(true, {})) {
    add_missing(keys_, {formats_.fields().all()[field].key});
  }

  // A sample with several panels begins a row, unless two such samples fit in one.
  const auto panels = static_cast<int>(panels_.size());
  const int widest = std::max(4, static_cast<int>(std::ceil(std::sqrt(samples * panels))));
  columns_ = panels <= widest ? std::min(samples, widest / panels) * panels : widest;
  cells_a_sample_ = panels <= widest ? panels : (panels + widest - 1) / widest * widest;
  cell_width_ = std::max(std::ranges::max(panels_, {}, &Panel::width).width, least_cell_width) + gap;
  cell_height_ = std::ranges::max(panels_, {}, &Panel::height).height + caption_height + gap;
  const int width = gap + columns_ * cell_width_;
  const int legend_top = gap + (samples * cells_a_sample_ + columns_ - 1) / columns_ * cell_height_;
  // The picture has no pixels yet, so this call only measures the legend's height.
  const int height = legend_top + write_legend(legend_top, width, legend);
  if (std::int64_t{width} * height > most_pixels) {
    fail_input("a sheet of {} x {} pixels is past the limit of {}; show fewer samples", width, height, most_pixels);
  }
  picture_ = Picture(width, height, paper);
  write_legend(legend_top, width, legend);
}

void Sheet::add(const Batch& batch, const Dataset& dataset, std::optional<std::int64_t> index) {
  const SampleInfo info = dataset.info(*static_cast<const std::int64_t*>(batch["index"].data));
  const std::string subject =
      info.track_id == -1 ? "ego" : "track " + dataset.original_track_id(info.scene_index, info.track_id, info.source);
  const std::string ids =
      fmt::format("{}frame {}, {}", index ? fmt::format("sample {}, ", *index) : "", info.frame_index, subject);
  const std::string scene = "scene " + dataset.scenario_id(info.scene_index, info.source);
  int cell = std::exchange(next_cell_, next_cell_ + cells_a_sample_);
  for (const Panel& panel : panels_) {
    const int left = gap + cell % columns_ * cell_width_;
    const int top = gap + cell++ / columns_ * cell_height_;
    picture_.paste(left, top, panel.paint(batch));
    const bool is_first = panel.title.empty();
    write_caption(left, top + panel.height, panel, is_first ? ids : panel.title, is_first ? scene : "");
  }
}

std::string Sheet::finish() {
  next_cell_ = 0;
  return picture_.png();
}

void Sheet::write_caption(int left, int top, const Panel& panel, const std::string& first, const std::string& second) {
  const int width = cell_width_ - gap;
  const int second_top = top + 3 + Picture::line_height;
  picture_.fill(left, top, width, caption_height, paper);
  picture_.write(left, top + 3, shortened(first, width), lettering);

  const double metres = round_length(scale_width / panel.pixels_a_metre);
  const int bar = static_cast<int>(std::lround(metres * panel.pixels_a_metre));
  const std::string label = fmt::format("{:g} m ", metres);
  const int label_left = left + width - bar - static_cast<int>(label.size()) * Picture::letter_width;
  picture_.write(label_left, second_top, label, lettering);
  picture_.fill(left + width - bar, second_top + 2, bar, 3, lettering);
  picture_.write(left, second_top, shortened(second, label_left - left - gap), lettering);
}

int Sheet::write_legend(int top, int width, const std::vector<LegendEntry>& legend) {
  constexpr int row_height = Picture::line_height + 3;
  int left = gap;
  int row = 0;
  for (const LegendEntry& entry : legend) {
    const int swatch = entry.inks.size() == 1 ? 12 : 36;
    const std::string text = shortened(entry.text, width - swatch - 4 * gap);
    const int entry_width = swatch + gap + static_cast<int>(text.size()) * Picture::letter_width;
    if (left > gap && left + entry_width > width - gap) {
      left = gap;
      ++row;
    }
    const int y = top + row * row_height;
    picture_.fill(left, y, swatch + 2, 11, lettering);
    for (int x = 0; x < swatch; ++x) picture_.fill(left + 1 + x, y + 1, 1, 9, ink_at(entry.inks, x / (swatch - 1.0)));
    picture_.write(left + swatch + gap, y + 2, text, lettering);
    left += entry_width + 3 * gap;
  }
  return (row + 1) * row_height + gap;
}

}  // namespace rasterfeed::cli
