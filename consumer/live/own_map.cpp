// A map in memory goes through the code that imports a scenario's, so it has the shapes that own logs would have.
#include <numeric>

#include "common/base/log.h"
#include "consumer/live/live_map.h"
#include "producer/sources/scenario/scenario_map.h"

namespace rasterfeed {
namespace {

/// A map's rows, with the lengths of their runs turned into starts.
struct OwnMap {
  explicit OwnMap(std::vector<MapFeature> source)
      : rows(std::move(source), {}, {.lossless = true, .shares_maps = true}) {
    FeatureRows& features = rows.features;
    for (auto* lengths :
         {&rows.drawn.shape_points, &features.feature_parts, &features.feature_links, &features.part_points}) {
      lengths->insert(lengths->begin(), 0);
      std::partial_sum(lengths->begin(), lengths->end(), lengths->begin());
    }
  }

  ScenarioMap rows;
  BuiltGrid shape_grid{rows.drawn.shape_bounds};
  BuiltGrid feature_grid{rows.features.feature_bounds};
};

FeaturePart part_of(PartRole role, const std::vector<std::array<double, 2>>& points) {
  FeaturePart part{role};
  for (const auto [x, y] : points) part.points.push_back({x, y});
  return part;
}

}  // namespace

LiveMap::LiveMap(std::vector<MapFeature> source) {
  const auto map = std::make_shared<const OwnMap>(std::move(source));
  if (!map->rows.turned_lanes.empty()) {
    log::warn_once(one_line(fmt::format(
        "the boundaries of {} run against each other, so one is turned round, here and in every other such lane; give "
        "both in the direction of travel",
        map->rows.turned_lanes[0])));
  }
  const MapRows& drawn = map->rows.drawn;
  const FeatureRows& features = map->rows.features;
  owner_ = map;
  scene_ = {.name = "the live frames", .conventions = scenario_conventions};
  arrays_ = {.name = "the map",
             .kinds = drawn.shape_kind,
             .bounds = drawn.shape_bounds,
             .point_starts = drawn.shape_points,
             .x = drawn.point_x,
             .y = drawn.point_y,
             .grid = map->shape_grid.view(),
             .features = {.identity = hash_bytes(&map->rows.features_hash, sizeof map->rows.features_hash),
                          .features = features.feature,
                          .bounds = features.feature_bounds,
                          .part_starts = features.feature_parts,
                          .part_roles = features.part_role,
                          .point_starts = features.part_points,
                          .x = features.point_x,
                          .y = features.point_y,
                          .z = features.point_z,
                          .link_starts = features.feature_links,
                          .links = features.link,
                          .shape_features = features.shape_feature,
                          .grid = map->feature_grid.view()}};
  index_lanes();
  let_every_lane_have_a_light();
}

std::vector<MapFeature> features_of(std::span<const MapElement> elements) {
  using enum FeatureKind;
  using Kind = MapElement::Kind;
  constexpr std::array kinds = {lane,          lane,       road_line, road_edge, crosswalk,
                                drivable_area, speed_bump, driveway,  stop_sign};
  std::vector<MapFeature> features;
  for (const MapElement& element : elements) {
    const std::string id = element.id.empty() ? std::to_string(features.size()) : element.id;
    const auto kind = static_cast<std::size_t>(element.kind);
    if (kind >= kinds.size()) fail_input("map element {} is of no known kind; give a MapElement::Kind", id);
    if (element.kind != Kind::lane && !element.right.empty()) {
      fail_input("map element {} has a right boundary, and is no lane; leave that out", id);
    }
    MapFeature& feature = features.emplace_back(MapFeature{.id = id, .feature = {.kind = kinds[kind]}});
    if (element.kind == Kind::lane) {
      feature.parts = {part_of(PartRole::left, element.points), part_of(PartRole::right, element.right)};
    } else {
      feature.parts = {part_of(element.kind < Kind::crosswalk ? PartRole::line : PartRole::outline, element.points)};
    }
  }
  return features;
}

}  // namespace rasterfeed
