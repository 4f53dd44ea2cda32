#include <fmt/format.h>

#include <cmath>

#include "cli/panel.h"
#include "common/config/layer_looks.h"
#include "common/config/paints.h"
#include "formats/core/formats.h"

namespace rasterfeed::cli {
namespace {

using Keys = std::vector<std::string>;

/// The keys that hold the picture's channels, in order.
Keys image_keys(const Config& config) {
  const Formats formats(config);
  Keys keys;
  for (const Field& field : formats.fields().all()) {
    if (field.origin == Origin::picture) keys.push_back(field.key);
  }
  return keys;
}

/// Paints a sample's channels over each other, at the image's own size.
class ChannelPainter {
 public:
  ChannelPainter(const Batch& batch, const Config& config, const Keys& keys)
      : picture(config.raster_size[0], config.raster_size[1], {}),
        plane_(std::size_t{1} * picture.height() * picture.width()) {
    for (const std::string& key : keys) {
      const Array& array = batch[key];
      const auto* const values = static_cast<const std::uint8_t*>(array.data);
      for (std::int64_t channel = 0; channel < array.shape[1]; ++channel)
        channels_.push_back(values + channel * plane_);
    }
  }

  void paint_colours(int first_channel, double strength) {
    for (std::size_t at = 0; at < plane_; ++at) blend(at, colour_at(first_channel, at), strength);
  }

  /// A pixel's opacity grows with its difference from the layer's background, so anti-aliased edges blend in.
  void paint_layer(const LayerLook& look, double strength) {
    constexpr double opacity = 0.85;  // What lies under a layer of one channel still shows a little.
    for (std::size_t at = 0; at < plane_; ++at) {
      Ink change{};
      double cover = 0;
      for (int i = 0; i < look.channels; ++i) {
        change[i] = value_at(look.first_channel + i, at) - look.background[i];
        const double room = change[i] > 0 ? 255 - look.background[i] : look.background[i];
        if (change[i] != 0) cover = std::max(cover, std::abs(change[i]) / room);
      }
      if (cover == 0) continue;
      for (std::size_t i = 0; i < 3; ++i) change[i] = look.background[i] + static_cast<int>(change[i] / cover);
      blend(at, look.channels == 3 ? change : look.tint, strength * cover * (look.channels == 3 ? 1 : opacity));
    }
  }

  void paint_alone(const LayerLook& look) {
    if (look.channels == 3) return paint_colours(look.first_channel, 1);
    for (std::size_t at = 0; at < plane_; ++at) blend(at, look.tint, value_at(look.first_channel, at) / 255.0);
  }

  void paint_boxes(const std::vector<ImageLayer>& layers) {
    // Of the boxes that cover a pixel the strongest shows, which is mostly the latest.
    std::vector<std::pair<double, bool>> strongest(plane_);
    for (const ImageLayer& layer : layers) {
      if (!layer.shows_boxes()) continue;
      const double fading = (layer.step == 0 ? 1 : 0.6 * std::pow(0.9, layer.step)) / 255;
      const std::uint8_t* const values = channels_[layer.first_channel];
      for (std::size_t at = 0; at < plane_; ++at) {
        if (values[at] == 0) continue;
        strongest[at] = std::max(strongest[at], {values[at] * fading, layer.kind == LayerKind::subject});
      }
    }
    for (std::size_t at = 0; at < plane_; ++at) {
      blend(at, strongest[at].second ? subject_ink : others_ink, strongest[at].first);
    }
  }

  Picture zoomed(int zoom) const {
    Picture large(picture.width() * zoom, picture.height() * zoom, {});
    large.paste(0, 0, picture, zoom);
    return large;
  }

  Picture picture;

 private:
  int value_at(int channel, std::size_t at) const { return channels_[channel][at]; }
  Ink colour_at(int red, std::size_t at) const {
    return {value_at(red, at), value_at(red + 1, at), value_at(red + 2, at)};
  }
  void blend(std::size_t at, Ink ink, double strength) {
    picture.blend(static_cast<int>(at % picture.width()), static_cast<int>(at / picture.width()), ink, strength);
  }

  std::size_t plane_;
  std::vector<const std::uint8_t*> channels_;
};

Picture paint_all_channels(const Config& config, const Keys& keys, int zoom, const Batch& batch) {
  const std::vector<ImageLayer> layers = image_layers(config);
  const std::vector<LayerLook> looks = layer_looks(config);
  ChannelPainter painter(batch, config, keys);
  const auto satellite = std::ranges::find(layers, LayerKind::satellite, &ImageLayer::kind);
  const bool has_satellite = satellite != layers.end();
  const double map_strength = has_satellite ? 0.55 : 1;
  if (has_satellite) {
    painter.paint_colours(satellite->first_channel, 1);
  } else if (!looks.empty() && looks[0].channels == 3) {
    painter.picture.fill(0, 0, painter.picture.width(), painter.picture.height(), looks[0].background);
  }
  for (const ImageLayer& layer : layers) {
    if (layer.kind != LayerKind::default_map) continue;
    if (!has_satellite) painter.paint_colours(layer.first_channel, 1);
    if (has_satellite) painter.paint_layer({0, layer.first_channel, 3, layer.background}, map_strength);
  }
  for (const LayerLook& look : looks) {
    if (!look.covers_boxes) painter.paint_layer(look, map_strength);
  }
  painter.paint_boxes(layers);
  for (const LayerLook& look : looks) {
    if (look.covers_boxes) painter.paint_layer(look, 1);
  }
  Picture picture = painter.zoomed(zoom);
  paint_target(batch["target_positions"], batch["target_availabilities"], raster_frame(config, zoom), picture);
  return picture;
}

LegendEntry legend_entry(const Paint& given, const ResolvedPaint& paint, const LayerLook& look) {
  LegendEntry entry{name_of(given), paint.value == PaintValue::none ? std::vector{paint.colour} : paint.colours};
  if (paint.value != PaintValue::none) {
    const bool is_speed = paint.value == PaintValue::speed || paint.value == PaintValue::speed_limit;
    const char* unit = paint.value == PaintValue::direction ? " degrees" : "";
    if (is_speed || paint.value == PaintValue::age) unit = is_speed ? " m/s" : " s";
    entry.text += fmt::format(": {:.4g} to {:.4g}{}", paint.range[0], paint.range[1], unit);
  }
  for (Ink& ink : entry.inks) {
    const int strength = std::abs(ink[0] - look.background[0]);
    for (std::size_t i = 0; i < 3 && look.channels == 1; ++i) ink[i] = look.tint[i] * strength / 255;
  }
  return entry;
}

}  // namespace

std::vector<Panel> raster_panels(const Config& config, int zoom, bool layers_apart) {
  const ImageShape image = image_shape(config);
  const Keys keys = image_keys(config);
  const Panel whole{"", image.width * zoom, image.height * zoom, zoom / config.pixel_size,
                    [config, keys, zoom](const Batch& batch) { return paint_all_channels(config, keys, zoom, batch); }};
  std::vector<Panel> panels(1 + (layers_apart ? config.layers.size() : 0), whole);
  for (const LayerLook& look : layers_apart ? layer_looks(config) : std::vector<LayerLook>()) {
    Panel& panel = panels[1 + look.number];
    panel.title = name_of(config.layers[look.number]);
    panel.paint = [look, config, keys, zoom](const Batch& batch) {
      ChannelPainter painter(batch, config, keys);
      painter.paint_alone(look);
      return painter.zoomed(zoom);
    };
  }
  return panels;
}

std::vector<LegendEntry> raster_legend(const Config& config) {
  std::vector<LegendEntry> legend;
  if (draws_boxes(config)) legend = {{"subject", {subject_ink}}, {"other agents", {others_ink}}};
  legend.push_back({"target path", {target_ink}});
  if (draws_map(config) && config.layers.empty()) {
    using namespace map_colours;
    legend.insert(legend.end(), {{"drivable area", {drivable_area}},
                                 {"driveway", {driveway}},
                                 {"lane", {lane}},
                                 {"line", {marking}},
                                 {"road edge", {road_edge}},
                                 {"lights", {green_light, yellow_light, red_light}},
                                 {"speed bump", {speed_bump}},
                                 {"crosswalk", {crosswalk}},
                                 {"stop sign", {stop_sign}}});
  }
  const auto paints = resolve_layers(config);
  std::vector<LayerLook> looks = layer_looks(config);
  std::ranges::sort(looks, {}, &LayerLook::number);
  for (const LayerLook& look : looks) {
    for (std::size_t i = 0; i < paints[look.number].size(); ++i) {
      legend.push_back(legend_entry(config.layers[look.number].paints[i], paints[look.number][i], look));
    }
  }
  return legend;
}

}  // namespace rasterfeed::cli
