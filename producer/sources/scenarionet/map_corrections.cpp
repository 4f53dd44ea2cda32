#include "producer/sources/scenarionet/map_corrections.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <unordered_map>
#include <utility>

#include "producer/sources/scenarionet/enclosed_areas.h"
#include "producer/sources/store/store_rows.h"

namespace rasterfeed {
namespace {

bool is_outline(const Converter& converter, const MapFeature& source) {
  return converter.has_outlines && source.id.starts_with("boundary_") && source.feature.kind == FeatureKind::road_line;
}

/// Returns whether the feature was changed.
bool correct_description(const Converter& converter, MapFeature& source) {
  Feature& feature = source.feature;
  if (is_outline(converter, source)) {
    feature.kind = FeatureKind::road_edge;
    feature.type = FeatureType::boundary;
    return true;
  }
  if (converter.invents_markings && feature.type == FeatureType::broken_white) {
    feature.type = FeatureType::unknown;
    return true;
  }
  const auto is_limit = [&feature](double kmh) { return std::abs(feature.speed_limit * 3.6 - kmh) < 0.01; };
  const bool has_filler_limit = std::ranges::any_of(converter.filler_limits_kmh, is_limit);
  const bool has_filler_flag = converter.invents_interpolating && (feature.flags & Feature::interpolating) != 0;
  if (has_filler_limit) feature.speed_limit = NAN;
  if (has_filler_flag) feature.flags ^= Feature::interpolating;
  return has_filler_limit || has_filler_flag;
}

/// One of the lines that outline the drivable area.
struct Edge {
  MapFeature* feature;
  std::size_t recorded;  ///< Its place among the recorded features.
  std::size_t ring = 0;

  FeaturePart& line() const { return feature->parts[0]; }
};

/// The closed lines that the edges make, or nothing if one stays open. Argoverse's converter cuts each into pieces that
/// follow each other in the file. It gives some pieces one id, so a ring may lack a piece, or have another's.
std::optional<std::vector<Outline>> join_rings(std::vector<Edge>& edges) {
  const auto is_closed = [](const Outline& line) { return line.size() >= 4 && line.front() == line.back(); };
  const auto is_valid = [](Point point) { return is_on_earth(point.x, point.y); };
  std::vector<Outline> rings;
  Outline open;
  for (Edge& edge : edges) {
    const Outline& points = edge.line().points;
    if (!std::ranges::all_of(points, is_valid) || (!open.empty() && is_closed(points))) return std::nullopt;
    edge.ring = rings.size();
    open.insert(open.end(), points.begin(), points.end());
    if (is_closed(open)) rings.push_back(std::exchange(open, {}));
  }
  return open.empty() ? std::optional(std::move(rings)) : std::nullopt;
}

/// Makes each piece of a ring reach the next one.
void close_gaps(const std::vector<Edge>& edges) {
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    if (edges[i].ring != edges[i + 1].ring) continue;
    FeaturePart& line = edges[i].line();
    const FeaturePart& next = edges[i + 1].line();
    line.points.push_back(next.points[0]);
    if (!line.z.empty()) line.z.push_back(next.z.empty() ? NAN : next.z[0]);
    edges[i].feature->is_drawn = true;
  }
}

/// Turns the edges so that the road lies on their left, as in Waymo's maps. Returns the area that they enclose.
std::vector<MapFeature> orient_edges(std::vector<Edge> edges, PickleQuery& query, Recorded& recorded) {
  std::optional<std::vector<Outline>> rings = join_rings(edges);
  EnclosedAreas enclosed;
  if (rings) {
    close_gaps(edges);
    enclosed = areas_enclosed_by(std::move(*rings), [&query](std::uint64_t steps) { query.spend(steps); });
  }
  for (const Edge& edge : edges) {
    // The converters take their outlines from Shapely's union, which has the area on its right.
    if (rings && !enclosed.lies_on_the_right[edge.ring]) continue;
    std::ranges::reverse(edge.line().points);
    std::ranges::reverse(edge.line().z);
    recorded.features[edge.recorded].reversed = 1;
  }
  return std::move(enclosed.areas);
}

/// A vehicle stops where the lit lane begins. That place is unknown if the map lacks the lane.
void move_stop_points(Scenario& scenario) {
  std::unordered_map<std::string_view, Point> starts;
  for (const MapFeature& source : scenario.features) {
    const FeaturePart* line = source.part(PartRole::line);
    if (source.feature.kind == FeatureKind::lane && line != nullptr) starts[source.id] = line->points[0];
  }
  for (ScenarioLight& light : scenario.lights) {
    scenario.recorded.lights.push_back({face_number(light.lane), light.stop_x, light.stop_y, light.stop_z});
    const auto start = starts.find(light.lane);
    light =
        start != starts.end() ? ScenarioLight{light.lane, start->second.x, start->second.y} : ScenarioLight{light.lane};
  }
}

}  // namespace

void correct_map(const Converter& converter, PickleQuery& query, Scenario& scenario) {
  std::vector<Edge> edges;
  for (std::uint32_t place = 0; place < scenario.features.size(); ++place) {
    MapFeature& source = scenario.features[place];
    const FeaturePart* line = source.part(PartRole::line);
    const RecordedFeature recorded{.place = place,
                                   .points = line != nullptr ? static_cast<std::uint32_t>(line->points.size()) : 0,
                                   .feature = source.feature};
    if (is_outline(converter, source) && line != nullptr) edges.push_back({&source, scenario.recorded.features.size()});
    if (correct_description(converter, source)) scenario.recorded.features.push_back(recorded);
  }
  if (converter.stops_in_junction) move_stop_points(scenario);
  if (edges.empty()) return;
  std::ranges::move(orient_edges(std::move(edges), query, scenario.recorded), std::back_inserter(scenario.features));
}

}  // namespace rasterfeed
