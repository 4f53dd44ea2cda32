#pragma once

#include <string_view>
#include <unordered_map>

#include "common/store/features.h"
#include "producer/sources/store/column_writer.h"

namespace rasterfeed {

struct FeaturePart {
  PartRole role = PartRole::line;
  std::vector<Point> points = {};
  std::vector<double> z = {};  ///< One for each point, or none.
};

struct FeatureLink {
  std::string target;  ///< A feature's id, or empty.
  Link link;
};

/// One feature of a map, as an importer gives it.
struct MapFeature {
  /// Null if it has no such part.
  const FeaturePart* part(PartRole role) const;

  std::string id = {};
  std::string name = {};  ///< For messages. If empty, messages use the id.
  Feature feature = {};   ///< Its key is made from the id.
  /// An importer clears this for a feature that is too short to draw, if its dataset has such. Otherwise it is an
  /// error.
  bool is_drawn = true;
  std::vector<FeaturePart> parts = {};
  std::vector<FeatureLink> links = {};
  /// The source lacks this feature, so it is drawn but not stored among the features. Such features come last in a map.
  bool is_derived = false;
};

/// One map in the columns of `Features`, as store_rows.h has those of `Maps`.
struct FeatureRows {
  FeatureRows() = default;
  /// Its faces and `shape_feature` depend on what is drawn, so they are left to the caller. A part with a point that is
  /// not finite is left out, as no grid could hold it.
  explicit FeatureRows(std::span<const MapFeature> features);

  /// With no rows, this only creates the columns.
  void append_to(ColumnWriter& writer) const;
  /// The bytes of everything that tells two maps apart.
  std::vector<std::string_view> contents() const;

  std::vector<std::uint64_t> map_features, map_ids;
  std::vector<std::uint64_t> id;
  std::vector<char> id_text;
  std::vector<std::uint32_t> shape_feature;
  std::vector<Feature> feature;
  std::vector<Bounds> feature_bounds;
  std::vector<std::uint64_t> feature_parts, feature_links, feature_faces;
  std::vector<PartRole> part_role;
  std::vector<std::uint64_t> part_points;
  std::vector<double> point_x, point_y, point_z;
  std::vector<Link> link;
  std::vector<std::uint64_t> face_id;
  std::vector<FaceColour> face_colour;

 private:
  void add_id(std::string_view text);
  void add_parts(const MapFeature& source);
};

/// Adds the grid of one map with these items. Without `items`, it only creates the columns.
void append_grid(ColumnWriter& writer, std::optional<std::span<const Bounds>> items);

template <typename... Columns>
std::vector<std::string_view> bytes_of(const Columns&... columns) {
  return {std::string_view(reinterpret_cast<const char*>(columns.data()), std::span(columns).size_bytes())...};
}

}  // namespace rasterfeed
