#include "producer/sources/scenario/scenario_map.h"

#include <algorithm>
#include <numbers>

#include "producer/sources/scenario/outlines.h"

namespace rasterfeed {
namespace {

constexpr std::array light_colours = {FaceColour::green, FaceColour::yellow, FaceColour::red};

std::uint64_t face_id_of(std::uint64_t shape, FaceColour colour) {
  return shape * 4 + static_cast<std::uint64_t>(colour);
}

bool is_lane_shape(ShapeKind kind) { return kind == ShapeKind::lane || kind == ShapeKind::lane_centre; }

/// Most datasets give a stop sign only a position.
std::vector<Point> octagon_around(Point centre) {
  constexpr double radius = 1;
  std::vector<Point> corners(8);
  for (int i = 0; i < 8; ++i) {
    const double angle = (i + 0.5) * std::numbers::pi / 4;
    corners[i] = {centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)};
  }
  return corners;
}

/// What is drawn of one feature. Some kinds are never drawn.
std::vector<ScenarioShape> shapes_of(const MapFeature& source) {
  std::vector<ScenarioShape> shapes;
  const std::string name = source.name.empty() ? "map feature " + source.id : source.name;
  const auto points = [&source](PartRole role) {
    return source.part(role) != nullptr ? source.part(role)->points : std::vector<Point>();
  };
  const auto add_line = [&](ShapeKind kind) { shapes.push_back({name, kind, points(PartRole::line)}); };
  const auto add_polygon = [&](ShapeKind kind) {
    shapes.push_back({name, kind, points(PartRole::outline)});
    for (const FeaturePart& part : source.parts) {
      if (part.role == PartRole::hole) shapes.push_back({"a hole of " + name, ShapeKind::hole, part.points});
    }
  };
  if (!source.is_drawn) return shapes;
  switch (source.feature.kind) {
    case FeatureKind::lane:
      if (source.part(PartRole::left) != nullptr) {
        ScenarioShape& lane =
            shapes.emplace_back(ScenarioShape{name, ShapeKind::lane, points(PartRole::left), points(PartRole::right)});
        // A boundary may be one point, as at a dead end.
        for (std::vector<Point>* boundary : {&lane.points, &lane.right}) {
          if (boundary->size() == 1) boundary->assign(2, Point(boundary->front()));
        }
        break;
      }
      if (source.part(PartRole::outline) != nullptr) add_polygon(ShapeKind::drivable_area);
      add_line(ShapeKind::lane_centre);
      break;
    case FeatureKind::stop_sign:
      if (const auto place = points(PartRole::line); !place.empty()) {
        shapes.push_back({name, ShapeKind::stop_sign, octagon_around(place.back())});
        break;
      }
      add_polygon(ShapeKind::stop_sign);
      break;
    case FeatureKind::road_line: add_line(ShapeKind::road_line); break;
    case FeatureKind::road_edge: add_line(ShapeKind::road_edge); break;
    case FeatureKind::crosswalk: add_polygon(ShapeKind::crosswalk); break;
    case FeatureKind::drivable_area: add_polygon(ShapeKind::drivable_area); break;
    case FeatureKind::speed_bump: add_polygon(ShapeKind::speed_bump); break;
    case FeatureKind::driveway: add_polygon(ShapeKind::driveway); break;
    default: break;
  }
  return shapes;
}

void check_shape(const ScenarioShape& shape) {
  for (const auto* points : {&shape.points, &shape.right}) {
    for (const auto [x, y] : *points) {
      if (is_on_earth(x, y)) continue;
      fail_input("{} has the point ({}, {}), which is not finite or too large", shape.name, x, y);
    }
  }
}

/// Reverses one boundary of the drawn lane, and the same boundary of its feature. Returns which one.
PartRole turn_boundary(ScenarioShape& shape, MapFeature& source) {
  const std::vector<Point> left = shape.points;
  shape = with_one_boundary_turned(std::move(shape));
  const PartRole turned = shape.points == left ? PartRole::right : PartRole::left;
  FeaturePart& part = *std::ranges::find(source.parts, turned, &FeaturePart::role);
  std::ranges::reverse(part.points);
  std::ranges::reverse(part.z);
  return turned;
}

void add_outline(const Outline& outline, MapRows& rows) {
  Bounds bounds = empty_bounds;
  for (const auto [x, y] : outline) {
    grow(bounds, x, y);
    rows.point_x.push_back(x);
    rows.point_y.push_back(y);
  }
  rows.shape_bounds.push_back(bounds);
  rows.shape_points.push_back(outline.size());
  if (rows.point_x.size() > limits::points_a_map) {
    fail_input("the map has over {} points, which is the limit", limits::points_a_map);
  }
}

/// Gives a row of `rows` the faces of that shape, or none. Returns their number.
template <typename Rows>
std::uint64_t add_faces(std::optional<std::uint64_t> shape, Rows& rows) {
  if (!shape) return 0;
  for (const FaceColour colour : light_colours) {
    rows.face_id.push_back(face_id_of(*shape, colour));
    rows.face_colour.push_back(colour);
  }
  return light_colours.size();
}

Hash128 hash_of_columns(const std::vector<std::string_view>& columns) {
  std::string hashes;
  for (const std::string_view column : columns) hashes += wire::encode(Hash128::of(column));
  return Hash128::of(hashes);
}

}  // namespace

ScenarioMap::ScenarioMap(std::vector<MapFeature> source, std::span<const ScenarioLight> lights, Conversion conversion) {
  struct Drawn {
    ScenarioShape shape;
    std::uint32_t feature;
  };
  std::vector<Drawn> shapes;
  std::vector<std::optional<std::uint64_t>> lane_shape_of(source.size());
  for (std::uint32_t feature = 0; feature < source.size(); ++feature) {
    for (ScenarioShape& shape : shapes_of(source[feature])) {
      check_shape(shape);
      if (has_opposed_boundaries(shape)) {
        turned_lanes.push_back(shape.name);
        const FeaturePart* line = source[feature].part(PartRole::line);
        recorded.push_back({.place = feature,
                            .points = line != nullptr ? static_cast<std::uint32_t>(line->points.size()) : 0,
                            .turned = turn_boundary(shape, source[feature]),
                            .feature = source[feature].feature});
      }
      if (is_lane_shape(shape.kind)) lane_shape_of[feature] = lane_shapes_[source[feature].id] = shapes.size();
      shapes.push_back({std::move(shape), feature});
    }
  }
  std::vector<bool> is_lit(shapes.size());
  for (const ScenarioLight& light : lights) {
    if (const auto lane = lane_shapes_.find(light.lane); lane != lane_shapes_.end()) is_lit[lane->second] = true;
  }

  const auto stored = static_cast<std::size_t>(std::ranges::find_if(source, &MapFeature::is_derived) - source.begin());
  if (conversion.lossless) features = FeatureRows(std::span(source).first(stored));
  lane_shape_of.resize(stored);
  for (std::uint64_t number = 0; number < shapes.size(); ++number) {
    const auto& [shape, feature] = shapes[number];
    const bool has_faces = conversion.shares_maps ? is_lane_shape(shape.kind) : is_lit[number];
    for (const Outline& outline : outlines_of(shape)) {
      add_outline(outline, drawn);
      drawn.shape_kind.push_back(shape.kind);
      drawn.shape_faces.push_back(add_faces(has_faces ? std::optional(number) : std::nullopt, drawn));
      features.shape_feature.push_back(feature < stored ? feature : no_feature);
    }
  }
  drawn.map_shapes = {drawn.shape_kind.size()};
  drawn_hash = hash_of_columns(
      bytes_of(drawn.point_x, drawn.point_y, drawn.shape_kind, drawn.shape_points, drawn.shape_faces, drawn.face_id));
  if (!conversion.lossless) return;
  for (const auto& shape : lane_shape_of) features.feature_faces.push_back(add_faces(shape, features));
  features_hash = hash_of_columns(features.contents());
}

std::optional<std::uint64_t> ScenarioMap::first_face_of(const std::string& lane) const {
  const auto found = lane_shapes_.find(lane);
  return found != lane_shapes_.end() ? std::optional(face_id_of(found->second, FaceColour::none)) : std::nullopt;
}

}  // namespace rasterfeed
