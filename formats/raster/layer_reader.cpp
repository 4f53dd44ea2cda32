#include "formats/raster/layer_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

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

/// A layer's paints are drawn in rising order of this rank, which docs/samples.md describes: what is small or specific
/// lies on top of what would hide it.
std::tuple<int, int, int> drawing_rank(const std::string& name) {
  using enum Element;
  const std::string stem = name.substr(0, name.find('.'));
  const std::string suffix = name.substr(std::min(stem.size() + 1, name.size()));
  const auto place_in = [](const auto& list, const auto& member) {
    return static_cast<int>(std::ranges::find(list, member) - std::ranges::begin(list));
  };
  constexpr std::array map_order = {road_area,   drivable_area, driveway,  lane,          lane_area,   crosswalk_area,
                                    route,       road_line,     road_edge, lane_boundary, lane_centre, lane_direction,
                                    green_light, yellow_light,  red_light, speed_bump,    crosswalk,   stop_sign};
  const Element element = find_named<Element>(element_names, stem).value_or(agents);
  if (element == agents || element == subject) {
    constexpr std::array<std::string_view, 4> views = {"future", "past", "", "heading"};
    const int of_class = stem == "agents" ? -1 : place_in(agent_class_names, stem);
    return {static_cast<int>(map_order.size()), place_in(views, suffix), of_class};
  }
  // Two names for the same part of a lane share a height, so that `lane.bike` lies on `lane_area`.
  const Element part = element == lane_area ? lane : element == lane_direction ? lane_centre : element;
  const bool is_type = std::ranges::count(feature_type_names, suffix) > 0;
  const int narrowness = suffix.empty() ? 0 : is_type ? 2 : 1;
  return {place_in(map_order, part), narrowness, place_in(map_order, element)};
}

class LayerReader {
 public:
  RasterLayer read(const YamlValue& value) {
    for (const YamlValue& entry : value.one_or_list()) {
      if (!entry.is_mapping()) {
        add_paint(entry);
        continue;
      }
      auto entries = entry.mapping();
      std::ranges::stable_sort(entries, {}, [](const auto& one) { return drawing_rank(one.first.text()); });
      for (const auto& [name, setting] : entries) read_entry(name, setting);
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
      const Rgb colour = read_colour(setting);
      if (has_background_ && colour != layer_.background) setting.refuse("only one background in a layer");
      layer_.background = colour;
      has_background_ = true;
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
        for (const YamlValue& step : value.one_or_list()) {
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
    const std::vector<YamlValue> values = colour.one_or_list();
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
  bool has_background_ = false;
  std::vector<bool> has_unknown_;  ///< For each paint, whether it gives the colour of unknown values.
};

}  // namespace

RasterLayer read_layer(const YamlValue& value) { return LayerReader().read(value); }

}  // namespace rasterfeed
