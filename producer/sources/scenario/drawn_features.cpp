#include "producer/sources/scenario/drawn_features.h"

#include <algorithm>

#include "producer/sources/scenario/outlines.h"
#include "producer/sources/store/feature_rows.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {
namespace {

MapFeature feature_of_shape(const Maps& maps, std::uint64_t shape) {
  using enum FeatureKind;
  constexpr std::array kinds = {lane,      crosswalk,  drivable_area, lane,     road_line,
                                road_edge, speed_bump, driveway,      stop_sign};
  const ShapeKind kind = maps.shape_kind[shape];
  const auto x = maps.point_x.rows(maps.shape_points[shape]);
  const auto y = maps.point_y.rows(maps.shape_points[shape]);
  std::vector<Point> points(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) points[i] = {x[i], y[i]};

  MapFeature source;
  source.feature.kind = static_cast<std::size_t>(kind) < kinds.size() ? kinds[static_cast<std::size_t>(kind)] : other;
  if (maps.shape_faces[shape].size() > 0) source.feature.flags = Feature::has_traffic_light;
  if (kind == ShapeKind::lane) {
    const auto half = std::ssize(points) / 2;
    source.parts = {{PartRole::left, {points.begin(), points.begin() + half}},
                    {PartRole::right, {points.rbegin(), points.rbegin() + half}}};
  } else {
    source.parts = {{is_line(kind) ? PartRole::line : PartRole::outline, points}};
  }
  return source;
}

}  // namespace

void write_drawn_features(const Scenes& scenes, const Maps& maps, ColumnWriter& writer) {
  const auto scene_map = scenes.scene_map.all();
  writer.append("scene_map", std::vector<std::uint32_t>(scene_map.begin(), scene_map.end()));
  FeatureRows().append_to(writer);
  for (std::uint64_t map = 0; map < maps.map_shapes.size(); ++map) {
    note_progress();
    const Rows shapes = maps.map_shapes[map];
    std::vector<MapFeature> features;
    for (std::uint64_t shape = shapes.begin; shape < shapes.end; ++shape) {
      features.push_back(feature_of_shape(maps, shape));
      features.back().id = std::to_string(shape - shapes.begin);
    }
    FeatureRows rows(features);
    for (std::uint64_t shape = shapes.begin; shape < shapes.end; ++shape) {
      const Rows faces = maps.shape_faces[shape];
      rows.shape_feature.push_back(shape - shapes.begin);
      rows.feature_faces.push_back(faces.size());
      std::ranges::copy(maps.face_id.rows(faces), std::back_inserter(rows.face_id));
      std::ranges::copy(maps.face_colour.rows(faces), std::back_inserter(rows.face_colour));
    }
    rows.append_to(writer);
  }
}

}  // namespace rasterfeed
