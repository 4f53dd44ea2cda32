#include <charconv>

#include "producer/sources/scenarionet/map_corrections.h"
#include "producer/sources/scenarionet/scenarionet_scenario.h"

// The names in capitals are MetaDrive's.
namespace rasterfeed {
namespace {

Feature feature_named(std::string_view name) {
  using enum FeatureKind;
  using enum FeatureType;
  using Meaning = std::pair<FeatureKind, FeatureType>;
  static constexpr std::pair<std::string_view, Meaning> meanings[] = {
      {"LANE_SURFACE_STREET", {lane, street}},
      {"LANE_SURFACE_UNSTRUCTURE", {lane, street}},
      {"LANE_FREEWAY", {lane, freeway}},
      {"LANE_BIKE_LANE", {lane, bike}},
      {"LANE_UNKNOWN", {lane, unknown}},
      {"UNKNOWN_LINE", {road_line, unknown}},
      {"ROAD_LINE_BROKEN_SINGLE_WHITE", {road_line, broken_white}},
      {"ROAD_LINE_SOLID_SINGLE_WHITE", {road_line, solid_white}},
      {"ROAD_LINE_SOLID_DOUBLE_WHITE", {road_line, double_solid_white}},
      {"ROAD_LINE_BROKEN_SINGLE_YELLOW", {road_line, broken_yellow}},
      {"ROAD_LINE_BROKEN_DOUBLE_YELLOW", {road_line, double_broken_yellow}},
      {"ROAD_LINE_SOLID_SINGLE_YELLOW", {road_line, solid_yellow}},
      {"ROAD_LINE_SOLID_DOUBLE_YELLOW", {road_line, double_solid_yellow}},
      {"ROAD_LINE_PASSING_DOUBLE_YELLOW", {road_line, passing_yellow}},
      {"UNKNOWN", {road_edge, unknown}},
      {"ROAD_EDGE_BOUNDARY", {road_edge, boundary}},
      {"ROAD_EDGE_MEDIAN", {road_edge, median}},
      {"ROAD_EDGE_SIDEWALK", {sidewalk, unknown}},
      {"STOP_SIGN", {stop_sign, unknown}},
      {"CROSSWALK", {crosswalk, unknown}},
      {"SPEED_BUMP", {speed_bump, unknown}},
      {"DRIVEWAY", {driveway, unknown}}};
  const auto [kind, type] = value_named(meanings, name, Meaning{other, unknown});
  return {
      .kind = kind, .type = type, .flags = name == "LANE_SURFACE_UNSTRUCTURE" ? Feature::in_junction : std::uint8_t{0}};
}

class ScenarioNetFeature {
 public:
  ScenarioNetFeature(PickleQuery& query, const PickledValue& source) : query_(query), source_(source) {}

  MapFeature read(std::string id, const Converter& converter) && {
    query_.spend(sizeof made_);
    made_.id = std::move(id);
    made_.feature = feature_named(query_.name(query_.get(source_, "type")));
    if (converter.lines_are_sampled) made_.feature.flags |= Feature::sampled;
    switch (made_.feature.kind) {
      case FeatureKind::lane:
        made_.is_drawn = add_part("polyline", PartRole::line, !converter.lane_z_is_heading) >= 2;
        if (const std::size_t corners = add_part("polygon", PartRole::outline); corners == 1 || corners == 2)
          made_.parts.pop_back();
        read_lane();
        break;
      case FeatureKind::road_line:
      case FeatureKind::road_edge: made_.is_drawn = add_part("polyline", PartRole::line) >= 2; break;
      case FeatureKind::stop_sign:
        made_.is_drawn = add_part("position", PartRole::line) >= 1;
        add_links("lane", LinkKind::controlled);
        break;
      case FeatureKind::other:
        add_part("polyline", PartRole::line);
        add_part("polygon", PartRole::outline);
        break;
      default:
        const bool has_polygon = query_.get(source_, "polygon").kind != PickledValue::Kind::none;
        made_.is_drawn = add_part(has_polygon ? "polygon" : "polyline", PartRole::outline) >= 3;
    }
    return std::move(made_);
  }

 private:
  /// Returns the number of points. A part without points is not added.
  std::size_t add_part(std::string_view key, PartRole role, bool has_z = true) {
    const PickledValue& value = query_.get(source_, key);
    if (value.kind == PickledValue::Kind::none) return 0;
    std::optional<NumberTable> table = query_.numbers(value);
    if (table && table->values.empty()) return 0;
    if (table && table->columns == 1 && table->rows <= 3) std::swap(table->rows, table->columns);
    if (!table || table->columns < 2)
      fail_input("map feature {}: its {} must be points with x and y", made_.id.substr(0, 60), key);
    FeaturePart& part = made_.parts.emplace_back(FeaturePart{role});
    for (std::size_t row = 0; row < table->rows; ++row) {
      part.points.push_back({table->at(row), table->at(row, 1)});
      if (has_z && table->columns > 2) part.z.push_back(table->at(row, 2));
    }
    return table->rows;
  }

  /// The converter of Waymo's data writes these numbers as texts.
  std::int32_t index_in(const PickledValue& dict, std::string_view key) {
    const std::string digits = query_.name(query_.get(dict, key));
    std::int32_t index = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), index);
    return index;
  }

  void add_links(std::string_view key, LinkKind kind) {
    for (std::string& id : query_.names(query_.get(source_, key))) {
      if (!id.empty()) made_.links.push_back({std::move(id), {.kind = kind}});
    }
  }

  /// A neighbour is an id, or a dict that also says where the lanes are beside each other.
  void add_neighbours(std::string_view key, LinkKind kind) {
    add_links(key, kind);
    for (const PickledValue* entry : query_.members(query_.get(source_, key))) {
      if (entry->kind != PickledValue::Kind::dict) continue;
      made_.links.push_back({query_.name(query_.get(*entry, "feature_id")),
                             {no_feature, index_in(*entry, "self_start_index"), index_in(*entry, "self_end_index"),
                              index_in(*entry, "neighbor_start_index"), index_in(*entry, "neighbor_end_index"), kind}});
    }
  }

  /// Returns the first boundary's marking.
  FeatureType add_boundaries(std::string_view key, LinkKind kind) {
    const std::size_t first = made_.links.size();
    for (const PickledValue* entry : query_.members(query_.get(source_, key))) {
      const FeatureType type = feature_named(query_.name(query_.get(*entry, "boundary_type"))).type;
      made_.links.push_back({query_.name(query_.get(*entry, "boundary_feature_id")),
                             {.first = index_in(*entry, "lane_start_index"),
                              .last = index_in(*entry, "lane_end_index"),
                              .kind = kind,
                              .type = is_marking_type(type) ? type : FeatureType::unknown}});
    }
    return first < made_.links.size() ? made_.links[first].link.type : FeatureType::unknown;
  }

  void read_lane() {
    constexpr std::pair<std::string_view, double> units[] = {
        {"speed_limit_kmh", 1 / 3.6}, {"speed_limit_mph", 0.44704}, {"speed_limit_mps", 1}};
    for (const auto& [key, metres_a_second] : units) {
      const double limit = PickleQuery::number(query_.get(source_, key)).value_or(0);
      if (limit > 0) made_.feature.speed_limit = limit * metres_a_second;
    }
    if (query_.get(source_, "interpolating").integer != 0) made_.feature.flags |= Feature::interpolating;
    if (query_.get(source_, "is_sdc_route").integer != 0) made_.feature.flags |= Feature::on_route;
    add_links("exit_lanes", LinkKind::successor);
    add_links("entry_lanes", LinkKind::predecessor);
    add_neighbours("left_neighbor", LinkKind::left_neighbour);
    made_.feature.left_marking = add_boundaries("left_boundaries", LinkKind::left_boundary);
    add_neighbours("right_neighbor", LinkKind::right_neighbour);
    made_.feature.right_marking = add_boundaries("right_boundaries", LinkKind::right_boundary);
  }

  PickleQuery& query_;
  const PickledValue& source_;
  MapFeature made_;
};

void read_signal_states(PickleQuery& query, const PickledValue& key, const PickledValue& source, Scenario& scenario) {
  using enum SignalState;
  static constexpr std::pair<std::string_view, SignalState> states[] = {
      {"LANE_STATE_ARROW_STOP", red_arrow},
      {"LANE_STATE_ARROW_CAUTION", yellow_arrow},
      {"LANE_STATE_ARROW_GO", green_arrow},
      {"LANE_STATE_STOP", red},
      {"LANE_STATE_CAUTION", yellow},
      {"LANE_STATE_GO", green},
      {"LANE_STATE_FLASHING_STOP", flashing_red},
      {"LANE_STATE_FLASHING_CAUTION", flashing_yellow},
      {"TRAFFIC_LIGHT_RED", red},
      {"TRAFFIC_LIGHT_YELLOW", yellow},
      {"TRAFFIC_LIGHT_GREEN", green}};
  if (scenario.lights.size() == most_lights_a_scene)
    fail_input("dynamic_map_states has over {} lanes", most_lights_a_scene);
  const auto number = static_cast<std::uint16_t>(scenario.lights.size());
  ScenarioLight& light = scenario.lights.emplace_back(ScenarioLight{query.name(query.get(source, "lane"))});
  if (light.lane.empty()) light.lane = query.name(key);
  const std::optional<NumberTable> stop = query.numbers(query.get(source, "stop_point"));
  if (stop && stop->columns == 1 && stop->rows >= 2)
    light = {light.lane, stop->at(0), stop->at(1), stop->rows > 2 ? stop->at(2) : NAN};
  const std::vector<std::string> names = query.names(query.get(query.get(source, "state"), "object_state"));
  for (std::uint32_t frame = 0; frame < std::min(names.size(), scenario.timestamps.size()); ++frame) {
    if (!names[frame].empty())
      scenario.signals.push_back({frame, {number, value_named(states, names[frame], unknown)}});
  }
}

}  // namespace

void read_scenarionet_map(PickleQuery& query, const PickledValue& root, const Converter& converter,
                          Scenario& scenario) {
  const auto section = [&](std::string_view key) {
    const PickledValue& value = query.get(root, key);
    if (value.kind != PickledValue::Kind::dict && value.kind != PickledValue::Kind::none)
      fail_input("{} must be a dict", key);
    return query.entries(value);
  };
  for (const auto& [id, source] : section("map_features")) {
    scenario.features.push_back(ScenarioNetFeature(query, *source).read(query.name(*id), converter));
  }
  for (const auto& [id, source] : section("dynamic_map_states")) read_signal_states(query, *id, *source, scenario);
  correct_map(converter, query, scenario);
}

}  // namespace rasterfeed
