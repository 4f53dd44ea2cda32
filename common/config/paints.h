#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "common/config/elements.h"
#include "common/config/feature_types.h"

/// A *paint* is one entry of a layer: what to draw, and in which colour. docs/samples.md explains paints to users.
///
/// A paint's name is an element or an agent class. After a dot it may name a type, as in `lane.bike`, or another view
/// of boxes, as in `car.future`.
namespace rasterfeed {

enum class BoxView { present, heading, past, future };

/// What chooses the colour of each box or lane.
enum class PaintValue { none, speed, age, direction, direction_x, direction_y, speed_limit, attribute };

using Rgb = std::array<int, 3>;
using FeatureTypes = std::bitset<feature_type_names.size()>;

/// A Paint with its names looked up, and with the defaults filled in.
struct ResolvedPaint {
  bool shows_boxes() const { return element == Element::agents || element == Element::subject; }
  bool shows_lanes() const {
    using enum Element;
    return element == lane || element == lane_area || element == lane_boundary || element == lane_centre;
  }
  /// Whether it draws all stored shapes of some kinds, in one colour.
  bool is_plain_map() const {
    return !shows_boxes() && !types && value == PaintValue::none && element != Element::lane &&
           element != Element::road_area && element != Element::route;
  }
  bool takes(FeatureType type) const {
    return !types || (static_cast<std::size_t>(type) < types->size() && (*types)[static_cast<std::size_t>(type)]);
  }
  bool needs_features() const {
    return types || value == PaintValue::speed_limit || element == Element::lane || element == Element::road_area;
  }
  bool needs_details() const { return value == PaintValue::speed || value == PaintValue::attribute; }

  Element element = Element::agents;  ///< Never `lane_direction`, which is `lane_centre` coloured by direction.
  std::optional<AgentClass> agent_class;
  BoxView view = BoxView::present;
  std::vector<std::int64_t> frames;  ///< For boxes: counted from the sample's own, and in drawing order.
  std::optional<FeatureTypes> types;

  PaintValue value = PaintValue::none;
  std::string attribute;
  std::array<double, 2> range{};
  /// By default, age is a fraction of the sample's steps, so its colours are the same at any frame rate.
  bool has_usual_range = true;
  std::vector<Rgb> colours;  ///< In a layer of one channel, green and blue are 0 in these and in `colour`.
  Rgb colour{};
};

/// The paints of each of the config's `layers`. Refuses those that cannot be drawn. Errors call the config `name`.
std::vector<std::vector<ResolvedPaint>> resolve_layers(const Config& config, std::string_view name = "config");

/// Every element and agent class.
std::vector<std::string> paint_stems();
/// The suffixes that may follow `stem` and a dot in a paint's name.
std::vector<std::string> paint_suffixes(std::string_view stem);
/// What a paint's `by` may be, apart from an attribute.
inline constexpr auto paint_value_names =
    std::to_array<std::string_view>({"", "speed", "age", "direction", "direction_x", "direction_y", "speed_limit"});
inline constexpr std::string_view attribute_prefix = "attribute.";

/// The default colours of a paint that has `by` but no `colours`.
std::vector<Rgb> usual_colours(std::string_view by, int channels);

}  // namespace rasterfeed
