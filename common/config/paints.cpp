#include "common/config/paints.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "common/base/fail.h"
#include "common/base/limits.h"

namespace rasterfeed {
namespace {

constexpr auto box_view_names = std::to_array<std::string_view>({"", "heading", "past", "future"});
constexpr auto marking_groups = std::to_array<std::string_view>({"white", "yellow", "solid", "broken", "mixed"});
constexpr int most_colours = 256;

bool is_in_group(std::string_view type, std::string_view group) {
  const auto has = [type](std::string_view word) { return type.find(word) != std::string_view::npos; };
  if (group == "solid") return has("solid") && !has("broken");
  if (group == "broken") return has("broken") && !has("solid");
  if (group == "mixed") return (has("solid") && has("broken")) || has("passing");
  return (group == "white" || group == "yellow") && type.ends_with(group);
}

bool can_have_type(const ResolvedPaint& paint, FeatureType type) {
  if (paint.element == Element::road_line) return is_marking_type(type);
  if (paint.element == Element::road_edge) return is_edge_type(type);
  return paint.shows_lanes() && is_lane_type(type);
}

std::optional<ResolvedPaint> paint_of_stem(std::string_view stem) {
  ResolvedPaint paint;
  paint.agent_class = find_named<AgentClass>(agent_class_names, stem);
  const auto element = find_named<Element>(element_names, stem);
  if (!element && !paint.agent_class) return std::nullopt;
  paint.element = element.value_or(Element::agents);
  if (paint.element == Element::lane_direction) {
    paint.element = Element::lane_centre;
    paint.value = PaintValue::direction;
  }
  return paint;
}

class PaintResolver {
 public:
  PaintResolver(const Config& config, std::string_view name, std::size_t number)
      : config_(config), layer_(config.layers[number]), name_(name), number_(number) {}

  void require(bool sound, std::string_view fault, std::string_view fix) const {
    if (!sound) fail_input("{}: raster_params.layers[{}] {}; {}", name_, number_, fault, fix);
  }

  Rgb checked_colour(Rgb colour) const {
    require(std::ranges::min(colour) >= 0 && std::ranges::max(colour) <= 255, "has a colour out of range",
            "write values from 0 to 255");
    return layer_.channels == 1 ? Rgb{colour[0], 0, 0} : colour;
  }

  ResolvedPaint resolve(const Paint& given) const {
    ResolvedPaint paint = look_up_name(given.element);
    paint.colour = checked_colour(given.colour);
    choose_frames(given, paint);
    choose_value(given, paint);
    return paint;
  }

 private:
  ResolvedPaint look_up_name(std::string_view name) const {
    const std::string fault = fmt::format("has '{}'", name.substr(0, 60));
    const std::string_view stem = name.substr(0, name.find('.'));
    const std::optional<ResolvedPaint> found = paint_of_stem(stem);
    require(found.has_value(), fault, "name a map element or an agent class");
    ResolvedPaint paint = found.value_or(ResolvedPaint{});
    if (stem == name) return paint;

    const std::string_view suffix = name.substr(stem.size() + 1);
    const std::vector<std::string> suffixes = paint_suffixes(stem);
    require(!suffixes.empty(), fault, fmt::format("write {}, which has no types", stem));
    require(std::ranges::count(suffixes, suffix) > 0, fault,
            fmt::format("after the dot, write one of {}", fmt::join(suffixes, ", ")));
    if (paint.shows_boxes()) {
      paint.view = find_named<BoxView>(box_view_names, suffix).value_or(BoxView::present);
      return paint;
    }
    FeatureTypes& types = paint.types.emplace();
    for (std::size_t i = 0; i < types.size(); ++i) {
      types[i] = feature_type_names[i] == suffix || is_in_group(feature_type_names[i], suffix);
    }
    return paint;
  }

  /// The frames farthest from the present are drawn first, so that nearer ones lie on top.
  void choose_frames(const Paint& given, ResolvedPaint& paint) const {
    const bool ahead = paint.view == BoxView::future;
    if (!ahead && paint.view != BoxView::past) {
      require(given.steps.empty(), fmt::format("gives steps to {}", given.element),
              "only a past or a future has steps, such as agents.future");
      paint.frames = {0};
      return;
    }
    const int first = ahead ? 1 : 0;
    const int last = ahead ? config_.future_num_frames : config_.history_num_frames;
    const char* const key = ahead ? "future_num_frames" : "history_num_frames";
    require(first <= last, fmt::format("has {}", given.element), "raise future_num_frames, which is 0");
    std::vector<int> steps = given.steps;
    if (steps.empty()) {
      steps.resize(last + 1 - first);
      std::iota(steps.begin(), steps.end(), first);
    }
    std::ranges::sort(steps, std::greater());
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    for (const int step : {steps.front(), steps.back()}) {
      require(step >= first && step <= last, fmt::format("gives {} the step {}", given.element, step),
              fmt::format("write steps from {} to {}, which is {}", first, key, last));
    }
    const std::int64_t stride = ahead ? config_.future_step_size : -config_.history_step_size;
    for (const int step : steps) paint.frames.push_back(step * stride);
  }

  void choose_value(const Paint& given, ResolvedPaint& paint) const {
    if (!given.by.empty()) look_up_value(given, paint);
    if (paint.value == PaintValue::none) {
      require(given.colours.empty() && given.range == std::array<double, 2>{},
              fmt::format("gives {} colours or a range, but no value", given.element), "add one, such as `by: speed`");
      if (paint.view != BoxView::past) return;
      // Colour by age, in a range where the step before the oldest would have the background's colour.
      paint.value = PaintValue::age;
      paint.range = {0, (config_.history_num_frames + 1.0) * config_.history_step_size * config_.step_time};
      paint.colours = {paint.colour, checked_colour(layer_.background)};
      return;
    }
    paint.has_usual_range = given.range == std::array<double, 2>{};
    paint.range = paint.has_usual_range ? usual_range(paint) : given.range;
    require(std::isfinite(paint.range[1] - paint.range[0]) && paint.range[0] != paint.range[1],
            fmt::format("gives {} the range {} to {}", given.element, paint.range[0], paint.range[1]),
            "write two different numbers");
    paint.colours = given.colours;
    if (paint.colours.empty())
      paint.colours = usual_colours(given.by.empty() ? "direction" : given.by, layer_.channels);
    require(paint.colours.size() >= 2 && paint.colours.size() <= most_colours,
            fmt::format("gives {} {} colours", given.element, paint.colours.size()),
            fmt::format("write 2 to {}", most_colours));
    for (Rgb& colour : paint.colours) colour = checked_colour(colour);
  }

  void look_up_value(const Paint& given, ResolvedPaint& paint) const {
    using enum PaintValue;
    const std::string fault = fmt::format("colours {} by '{}'", given.element, given.by.substr(0, 60));
    paint.value = find_named<PaintValue>(paint_value_names, given.by).value_or(none);
    if (given.by.starts_with(attribute_prefix) && given.by != attribute_prefix) {
      paint.value = attribute;
      paint.attribute = given.by.substr(attribute_prefix.size());
      require(paint.attribute.size() <= limits::name_bytes, fault, "an attribute's name has at most 255 bytes");
    }
    const bool is_direction = paint.value == direction || paint.value == direction_x || paint.value == direction_y;
    require(paint.shows_boxes() || paint.shows_lanes(), fault, "only boxes and lanes have values");
    if (paint.shows_lanes()) {
      require(is_direction || paint.value == speed_limit, fault,
              "lanes have direction, direction_x, direction_y and speed_limit");
      return;
    }
    require(paint.value != none && paint.value != speed_limit, fault,
            "boxes have speed, age, direction, direction_x, direction_y and attribute.NAME");
    require(paint.value != age || paint.view == BoxView::past || paint.view == BoxView::future, fault,
            "only a past or a future has ages, such as agents.past");
  }

  std::array<double, 2> usual_range(const ResolvedPaint& paint) const {
    switch (paint.value) {
      case PaintValue::speed:
      case PaintValue::speed_limit: return {0, 30};
      case PaintValue::age: return {0, std::max<std::int64_t>(std::abs(paint.frames[0]), 1) * config_.step_time};
      case PaintValue::direction: return {-180, 180};
      case PaintValue::direction_x:
      case PaintValue::direction_y: return {-1, 1};
      default: return {0, 1};
    }
  }

  const Config& config_;
  const RasterLayer& layer_;
  std::string_view name_;
  std::size_t number_;
};

}  // namespace

std::vector<std::vector<ResolvedPaint>> resolve_layers(const Config& config, std::string_view name) {
  std::vector<std::vector<ResolvedPaint>> layers;
  std::size_t count = 0;
  for (const RasterLayer& layer : config.layers) {
    const PaintResolver resolver(config, name, layers.size());
    resolver.require(layer.channels == 1 || layer.channels == 3, fmt::format("has {} channels", layer.channels),
                     "give 1 or 3");
    resolver.require(!layer.paints.empty(), "shows nothing", "name an element in it");
    count += layer.paints.size();
    resolver.require(count <= most_paints, fmt::format("takes the layers past {} elements", most_paints), "name fewer");
    resolver.checked_colour(layer.background);
    std::vector<ResolvedPaint>& paints = layers.emplace_back();
    for (const Paint& paint : layer.paints) paints.push_back(resolver.resolve(paint));
    const auto futures = std::ranges::count(paints, BoxView::future, &ResolvedPaint::view);
    resolver.require(futures == 0 || futures == std::ssize(paints), "mixes the future with what a model may see",
                     "give the future a layer of its own");
  }
  return layers;
}

std::vector<std::string> paint_stems() {
  std::vector<std::string> stems(element_names.begin(), element_names.end());
  stems.insert(stems.end(), agent_class_names.begin(), agent_class_names.end());
  return stems;
}

std::vector<std::string> paint_suffixes(std::string_view stem) {
  const std::optional<ResolvedPaint> paint = paint_of_stem(stem);
  if (!paint) return {};
  if (paint->shows_boxes()) return {box_view_names.begin() + 1, box_view_names.end()};
  std::vector<std::string> suffixes;
  if (paint->element == Element::road_line) suffixes = {marking_groups.begin(), marking_groups.end()};
  for (std::size_t i = 0; i < feature_type_names.size(); ++i) {
    if (can_have_type(*paint, static_cast<FeatureType>(i))) suffixes.emplace_back(feature_type_names[i]);
  }
  return suffixes;
}

std::vector<Rgb> usual_colours(std::string_view by, int channels) {
  // With one channel, start at 55 so that the dimmest value still stands out from a background of 0.
  std::vector<Rgb> colours = {{55, 55, 55}, {255, 255, 255}};
  if (channels == 3 && by == "direction") {
    return {{0, 255, 255}, {0, 0, 255}, {255, 0, 255}, {255, 0, 0}, {255, 255, 0}, {0, 255, 0}, {0, 255, 255}};
  }
  if (channels == 3) colours = {{0, 80, 255}, {255, 255, 0}, {255, 0, 0}};
  if (by == "age") std::ranges::reverse(colours);
  return colours;
}

}  // namespace rasterfeed
