#pragma once

#include "common/store/features.h"

namespace rasterfeed {

/// Raw points, in world metres. A z is NaN where the source has none.
struct Polyline {
  std::size_t size() const { return x.size(); }
  bool empty() const { return x.empty(); }

  std::span<const double> x, y, z;
};

/// One map as its source has it. Its features count from 0, in the source's order. Like the structs of arrays.h it owns
/// nothing, and that file explains *starts*. Empty unless the stream needs features.
struct FeatureMap {
  std::size_t size() const { return features.size(); }
  const Feature& operator[](std::uint32_t feature) const { return features[feature]; }

  /// The features whose bounds lie within `reach` of the point on both axes, in map order. They are valid until this
  /// thread's next call.
  std::span<const std::uint32_t> near(Point point, double reach) const {
    static thread_local std::vector<std::uint32_t> scratch;
    return items_near(bounds, grid, point, reach, scratch);
  }

  /// A feature's rows in `part_roles`.
  Rows parts_of(std::uint32_t feature) const { return run(part_starts, feature); }
  Polyline part(std::uint64_t row) const {
    const Rows points = run(point_starts, row);
    return {x.subspan(points.begin, points.size()), y.subspan(points.begin, points.size()),
            z.subspan(points.begin, points.size())};
  }
  /// Empty if the feature has no such part.
  Polyline part(std::uint32_t feature, PartRole role) const {
    for (auto [row, end] = parts_of(feature); row < end; ++row) {
      if (part_roles[row] == role) return part(row);
    }
    return {};
  }
  /// A link's target is a feature of this map only if it is below `size()`.
  std::span<const Link> links_of(std::uint32_t feature) const {
    const Rows rows = run(link_starts, feature);
    return links.subspan(rows.begin, rows.size());
  }
  /// A lane's rows in `face_ids` and `face_colours`.
  Rows faces_of(std::uint32_t feature) const { return run(face_starts, feature); }
  /// The feature that a drawn shape shows. Null if there are no features.
  const Feature* of_shape(std::uint32_t shape) const {
    return shape < shape_features.size() && shape_features[shape] < size() ? &features[shape_features[shape]] : nullptr;
  }

  static Rows run(std::span<const std::uint64_t> starts, std::uint64_t owner) {
    return {starts[owner] - starts[0], starts[owner + 1] - starts[0]};
  }

  /// Maps with one identity are equal, in any store. So it serves as a cache key for data derived from a map.
  std::uint64_t identity = 0;
  std::span<const Feature> features;
  std::span<const Bounds> bounds;  ///< Of all its raw points. Without points, the least values are the greater ones.
  std::span<const std::uint64_t> part_starts;
  std::span<const PartRole> part_roles;
  std::span<const std::uint64_t> point_starts;
  std::span<const double> x, y, z;
  std::span<const std::uint64_t> link_starts;
  std::span<const Link> links;
  std::span<const std::uint64_t> face_starts;
  std::span<const std::uint64_t> face_ids;
  std::span<const FaceColour> face_colours;
  std::span<const std::uint32_t> shape_features;
  Grid grid;
};

}  // namespace rasterfeed
