#include "common/config/layer_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/config/paints.h"

namespace rasterfeed {
namespace {

void require_among(const YamlValue& value, std::string_view word, const std::vector<std::string>& known,
                   std::string_view lead = "") {
  if (std::ranges::count(known, word) > 0) return;
  const auto meant = near_miss(word, known);
  value.refuse(
      fmt::format("{}one of {}{}", lead, fmt::join(known, ", "), meant ? " (did you mean " + *meant + "?)" : ""));
}

std::string read_paint_name(const YamlValue& value) {
  std::string name = value.text();
  const std::string stem = name.substr(0, name.find('.'));
  require_among(value, stem, paint_stems());
  if (const std::vector<std::string> suffixes = paint_suffixes(stem); stem != name && !suffixes.empty()) {
    require_among(value, name.substr(stem.size() + 1), suffixes, "after the dot ");
  }
  return name;
}

std::string read_paint_value(const YamlValue& value) {
  std::vector<std::string> known(paint_value_names.begin() + 1, paint_value_names.end());
  known.push_back(fmt::format("{}NAME", attribute_prefix));
  if (!value.text().starts_with(attribute_prefix)) require_among(value, value.text(), known);
  return value.text();
}

class LayerReader {
 public:
  RasterLayer read(const YamlValue& value) {
    for (const YamlValue& entry : value.is_list() ? value.list() : std::vector{value}) {
      if (!entry.is_mapping()) {
        add_paint(entry);
        continue;
      }
      for (const auto& [name, setting] : entry.mapping()) read_entry(name, setting);
    }
    // Directions go round a circle, which one channel cannot show without a seam.
    const auto is_circular = [](const Paint& paint) { return value_of(paint) == "direction"; };
    layer_.channels = channels_.value_or(std::ranges::any_of(layer_.paints, is_circular) ? 3 : 1);
    for (std::size_t i = 0; i < layer_.paints.size(); ++i) {
      Paint& paint = layer_.paints[i];
      if (value_of(paint).empty() || has_unknown_[i]) continue;
      paint.colour = paint.colours.empty() ? usual_colours(value_of(paint), layer_.channels)[0] : paint.colours[0];
    }
    return layer_;
  }

 private:
  static std::string value_of(const Paint& paint) {
    return paint.by.empty() && paint.element.starts_with("lane_direction") ? "direction" : paint.by;
  }

  Paint& add_paint(const YamlValue& name) {
    has_unknown_.push_back(false);
    return layer_.paints.emplace_back(Paint{read_paint_name(name)});
  }

  void read_entry(const YamlValue& name, const YamlValue& setting) {
    if (name.text() == "background") {
      layer_.background = read_colour(setting);
      return;
    }
    Paint& paint = add_paint(name);
    if (setting.is_mapping()) return read_options(setting, paint);
    if (!value_of(paint).empty()) setting.refuse("its options, such as {by: direction}, or name it in a list");
    paint.colour = read_colour(setting);
  }

  void read_options(const YamlValue& options, Paint& paint) {
    std::optional<YamlValue> colour, unknown;
    for (const auto& [key, value] : options.mapping()) {
      const std::string option = key.text();
      require_among(key, option, {"by", "range", "colours", "unknown", "colour", "steps"});
      if (option == "by") {
        paint.by = read_paint_value(value);
      } else if (option == "range") {
        paint.range = {value.pair()[0].number(), value.pair()[1].number()};
        if (paint.range[0] == paint.range[1]) value.refuse("two different numbers");
      } else if (option == "colours") {
        for (const YamlValue& one : value.list()) paint.colours.push_back(read_colour(one));
      } else if (option == "steps") {
        for (const YamlValue& step : value.is_list() ? value.list() : std::vector{value}) {
          paint.steps.push_back(step.integer());
        }
      } else {
        paint.colour = read_colour(value);
        (option == "colour" ? colour : unknown).emplace(value);
      }
    }
    if (colour && !value_of(paint).empty()) colour->refuse("`colours` in its place, with two or more for the value");
    if (unknown && value_of(paint).empty()) unknown->refuse("`colour` in its place, or add a value with `by`");
    has_unknown_.back() = unknown.has_value();
  }

  /// The layer's first colour decides how many channels it has.
  Rgb read_colour(const YamlValue& colour) {
    const std::vector<YamlValue> values = colour.is_list() ? colour.list() : std::vector{colour};
    const int channels = channels_.value_or(colour.is_list() ? 3 : 1);
    channels_ = channels;
    if (std::ssize(values) != channels) {
      colour.refuse("every colour of a layer as [red, green, blue], or every one as one number");
    }
    // One value serves as red, green and blue alike.
    return {values[0].integer(), values[channels / 2].integer(), values.back().integer()};
  }

  RasterLayer layer_;
  std::optional<int> channels_;
  std::vector<bool> has_unknown_;  ///< For each paint, whether it gives the colour of unknown values.
};

}  // namespace

RasterLayer read_layer(const YamlValue& value) { return LayerReader().read(value); }

}  // namespace rasterfeed
