#pragma once

#include <unordered_set>

#include "formats/core/lane_lines.h"
#include "formats/mtr/nearest_points.h"
#include "producer/sample/world/world.h"

namespace rasterfeed::mtr {

/// A whole map as MTR sees it: the points of all its features in one run, which is cut into polylines wherever two
/// points lie far apart, and after so many points.
class Polylines {
 public:
  /// All of a config that the result depends on.
  struct Settings {
    int point_sampled_interval, num_points_each_polyline, driveway_type;
    double vector_break_dist_thresh;
    bool operator==(const Settings&) const = default;
  };

  void build(const World& world, const Settings& settings);

  [[gnu::always_inline]] void prefetch(Rows points) const {
    for (const std::vector<float>* values : {&x, &y, &z, &direction_x, &direction_y, &direction_z, &type}) {
      __builtin_prefetch(values->data() + points.begin);
      __builtin_prefetch(values->data() + points.end);
    }
  }

  Point origin{};  ///< See rounding_origin().
  // For each point, with at least three more values that mean nothing. The direction is the unit vector from the point
  // before it in its feature.
  std::vector<float> x, y, z, direction_x, direction_y, direction_z, type;
  // For each polyline.
  std::vector<std::uint32_t> starts;  ///< With one more entry, at which the last ends.
  NearestPoints centres;

 private:
  void add_feature(const World& world, std::uint32_t number, int driveway_type);
  void add_lane(const World& world, std::uint32_t number);
  void add_boundary(const Line& boundary, FeatureType marking);
  void add_line(const World& world, const Polyline& line, const Feature& feature, float point_type);
  void add_points(const Polyline& line, float point_type);
  std::size_t even_points(const World& world, double metres) const;
  void resize(std::size_t points);
  void cut(const Settings& settings);

  std::size_t points_ = 0;  ///< The vectors of points may be longer. They never shrink, since growing writes zeros.
  bool names_markings_ = false;
  Line line_, closed_;
  LaneLines lane_;
  std::unordered_set<std::uint64_t> boundaries_;  ///< A hash of each boundary that was added.
};

}  // namespace rasterfeed::mtr
