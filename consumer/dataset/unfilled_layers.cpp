#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/config/layer_looks.h"
#include "common/config/paints.h"
#include "consumer/dataset/open_source.h"

namespace rasterfeed {
namespace {

/// Answers what a source has. Opening must stay quick on any dataset, so it reads only the start of a long column.
class SourceSurvey {
 public:
  explicit SourceSurvey(const OpenSource& source) : source_(source), maps_(source.folders.maps, source.rebuilder()) {}

  bool can_draw(const ResolvedPaint& paint) {
    if (paint.shows_boxes()) {
      return !paint.agent_class ||
             has(source_.scenes.agent_class, [&](AgentClass found) { return found == paint.agent_class; });
    }
    using enum ShapeKind;
    switch (paint.element) {
      case Element::drivable_area: return has_shapes({drivable_area});
      case Element::driveway: return has_shapes({driveway});
      case Element::speed_bump: return has_shapes({speed_bump});
      case Element::stop_sign: return has_shapes({stop_sign});
      case Element::crosswalk:
      case Element::crosswalk_area: return has_shapes({crosswalk});
      case Element::road_area: return has_shapes({drivable_area, lane, lane_centre, road_edge});
      case Element::lane_area:
      case Element::lane_boundary: return has_shapes({lane}) && has_type(paint, FeatureKind::lane);
      case Element::route:
      case Element::lane:
      case Element::lane_centre: return has_shapes({lane, lane_centre}) && has_type(paint, FeatureKind::lane);
      case Element::road_edge: return has_shapes({road_edge}) && has_type(paint, FeatureKind::road_edge);
      case Element::road_line:
        return (has_shapes({road_line}) && has_type(paint, FeatureKind::road_line)) || has_marked_boundaries(paint);
      default: return !source_.spec.config.disable_traffic_light_faces && source_.scenes.active_face.size() > 0;
    }
  }

  /// The value that the paint asks for and the source lacks. Empty if there is none.
  std::string lacking_value(const ResolvedPaint& paint) {
    if (paint.value == PaintValue::speed_limit) {
      return has_feature([](const Feature& one) { return !std::isnan(one.speed_limit); }) ? "" : "speed limits";
    }
    if (paint.value != PaintValue::attribute) return "";
    for (std::uint64_t i = 0; source_.details && i < source_.details->attribute_name.size(); ++i) {
      if (source_.details->attribute_name[i] != paint.attribute) continue;
      if (source_.details->attribute_kind[i].type != AttributeType::text) return "";
      fail_input("{}: the attribute {} is text, which gives no colour; store it as a number",
                 source_.scenes.folder.source(), paint.attribute);
    }
    return "attribute " + paint.attribute;
  }

  /// Whether a search since the last call gave up before its column's end.
  bool gave_up() { return std::exchange(gave_up_, false); }

 private:
  template <typename Row, typename Test>
  bool has(const Column<Row>& column, const Test& test) {
    constexpr std::uint64_t most = 64 * checksum_block_bytes / sizeof(Row);
    if (column.any_of_first(most, test)) return true;
    gave_up_ = gave_up_ || most < column.size();
    return false;
  }

  bool has_shapes(std::initializer_list<ShapeKind> kinds) {
    return has(maps_.shape_kind, [kinds](ShapeKind kind) { return std::ranges::count(kinds, kind) > 0; });
  }

  template <typename Test>
  bool has_feature(const Test& test) {
    return source_.features && has(source_.features->feature, test);
  }

  bool has_type(const ResolvedPaint& paint, FeatureKind kind) {
    return !paint.types || has_feature([&](const Feature& one) { return one.kind == kind && paint.takes(one.type); });
  }

  bool has_marked_boundaries(const ResolvedPaint& paint) {
    if (!paint.types || !has_shapes({ShapeKind::lane})) return false;
    const auto begins_so = [&](const Feature& one) {
      return one.kind == FeatureKind::lane && (paint.takes(one.left_marking) || paint.takes(one.right_marking));
    };
    const auto changes_to_it = [&](const Link& link) {
      return (link.kind == LinkKind::left_marking || link.kind == LinkKind::right_marking) && paint.takes(link.type);
    };
    return has_feature(begins_so) || (source_.features && has(source_.features->link, changes_to_it));
  }

  const OpenSource& source_;
  Maps maps_;
  bool gave_up_ = false;
};

}  // namespace

void warn_of_unfilled_layers(const OpenSource& source) {
  const Config& config = source.spec.config;
  if (config.layers.empty() || source.folders.maps.empty()) return;
  SourceSurvey survey(source);
  const auto warn = [&](std::size_t layer, std::string_view lack, std::string_view effect) {
    log::warn_once(fmt::format("{}: {} has {} raster_params.layers[{}] ({}), so {}", source.scenes.folder.source(),
                               survey.gave_up() ? "the start of this dataset" : "this dataset", lack, layer,
                               name_of(config.layers[layer]), effect));
  };
  const auto layers = resolve_layers(config);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    survey.gave_up();
    if (std::ranges::none_of(layers[i], [&](const ResolvedPaint& paint) { return survey.can_draw(paint); })) {
      warn(i, "nothing to draw in", "that layer shows only its background");
      continue;
    }
    for (const ResolvedPaint& paint : layers[i]) {
      survey.gave_up();
      const std::string lacking = survey.lacking_value(paint);
      if (!lacking.empty()) warn(i, fmt::format("no {} for", lacking), "those shapes get the colour of unknown values");
    }
  }
}

}  // namespace rasterfeed
