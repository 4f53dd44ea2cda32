#include "producer/sources/store/feature_rows.h"

#include <algorithm>

#include "producer/sources/store/store_rows.h"

namespace rasterfeed {
namespace {

bool has_half_metre_steps(std::span<const Point> points) {
  double squares = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    const double x = points[i].x - points[i - 1].x;
    const double y = points[i].y - points[i - 1].y;
    if (!(x * x + y * y <= 0.501 * 0.501)) return false;
    squares += x * x + y * y;
  }
  return points.size() > 1 && squares >= 0.4 * 0.4 * static_cast<double>(points.size() - 1);
}

}  // namespace

const FeaturePart* MapFeature::part(PartRole role) const {
  const auto found = std::ranges::find(parts, role, &FeaturePart::role);
  return found != parts.end() ? &*found : nullptr;
}

FeatureRows::FeatureRows(std::span<const MapFeature> features) {
  // Some sources number each kind of feature separately. Most links lead to lanes, so a lane wins a clash of ids.
  std::unordered_map<std::string_view, std::uint32_t> places;
  for (const bool lanes : {false, true}) {
    for (std::uint32_t place = 0; place < features.size(); ++place) {
      if ((features[place].feature.kind == FeatureKind::lane) == lanes) places[features[place].id] = place;
    }
  }
  std::size_t points = 0;
  for (const MapFeature& source : features) {
    add_id(source.id);
    for (const FeaturePart& part : source.parts) points += part.points.size();
  }
  for (auto* axis : {&point_x, &point_y, &point_z}) axis->reserve(points);

  for (const MapFeature& source : features) {
    Feature& row = feature.emplace_back(source.feature);
    row.key = face_number(source.id);
    const FeaturePart* line = source.part(PartRole::line);
    if (line != nullptr && has_half_metre_steps(line->points)) row.flags |= Feature::has_half_metre_steps;
    add_parts(source);
    feature_links.push_back(source.links.size());
    for (const auto& [target, given] : source.links) {
      link.push_back(given);
      link.back().target = no_feature;
      if (target.empty()) continue;
      const auto [place, is_absent] = places.try_emplace(target, id.size());
      if (is_absent) add_id(target);
      link.back().target = place->second;
      const bool is_light =
          place->second < features.size() && features[place->second].feature.kind == FeatureKind::traffic_light;
      if (is_light && given.kind == LinkKind::control) row.flags |= Feature::has_traffic_light;
    }
  }
  map_features = {features.size()};
  map_ids = {id.size()};
}

void FeatureRows::add_id(std::string_view text) {
  id.push_back(text.size());
  id_text.insert(id_text.end(), text.begin(), text.end());
}

void FeatureRows::add_parts(const MapFeature& source) {
  const auto is_finite = [](Point point) { return std::abs(point.x) + std::abs(point.y) < 1e9; };
  Bounds bounds = empty_bounds;
  std::uint64_t parts = 0;
  for (const FeaturePart& part : source.parts) {
    if (part.points.empty() || !std::ranges::all_of(part.points, is_finite)) continue;
    ++parts;
    part_role.push_back(part.role);
    part_points.push_back(part.points.size());
    for (const auto [x, y] : part.points) {
      grow(bounds, x, y);
      point_x.push_back(x);
      point_y.push_back(y);
    }
    if (part.z.size() == part.points.size()) point_z.insert(point_z.end(), part.z.begin(), part.z.end());
    point_z.resize(point_x.size(), NAN);
  }
  feature_parts.push_back(parts);
  feature_bounds.push_back(bounds);
}

void FeatureRows::append_to(ColumnWriter& writer) const {
  writer.append_runs("map_features", map_features);
  writer.append_runs("map_ids", map_ids);
  writer.append_runs("map_shapes", std::vector<std::uint64_t>(map_features.size(), shape_feature.size()));
  writer.append_runs("id", id);
  writer.append("id_text", id_text);
  writer.append("shape_feature", shape_feature);
  writer.append("feature", feature);
  writer.append("feature_bounds", feature_bounds);
  writer.append_runs("feature_parts", feature_parts);
  writer.append_runs("feature_links", feature_links);
  writer.append_runs("feature_faces", feature_faces);
  writer.append("part_role", part_role);
  writer.append_runs("part_points", part_points);
  writer.append("point_x", point_x);
  writer.append("point_y", point_y);
  writer.append("point_z", point_z);
  writer.append("link", link);
  writer.append("face_id", face_id);
  writer.append("face_colour", face_colour);
  append_grid(writer, map_features.empty() ? std::nullopt : std::optional(std::span<const Bounds>(feature_bounds)));
}

std::vector<std::string_view> FeatureRows::contents() const {
  return bytes_of(id, id_text, shape_feature, feature, feature_parts, feature_links, feature_faces, part_role,
                  part_points, point_x, point_y, point_z, link, face_id);
}

void append_grid(ColumnWriter& writer, std::optional<std::span<const Bounds>> items) {
  const BuiltGrid grid = items ? BuiltGrid(*items) : BuiltGrid();
  writer.append("grid_head", std::vector<GridHead>(items ? 1 : 0, grid.head));
  writer.append_runs("grid_words", std::vector<std::uint64_t>(items ? 1 : 0, grid.words.size()));
  writer.append("grid_word", grid.words);
}

}  // namespace rasterfeed
