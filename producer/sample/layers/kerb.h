#pragma once

#include <algorithm>
#include <vector>

#include "common/store/store.h"

namespace rasterfeed {

/// Points along road edges. They are relative to the picture's centre, so that floats are exact enough.
struct Kerb {
  std::size_t size() const { return normals.size(); }
  void add(Point point, Point normal, bool joins_previous) {
    x.push_back(static_cast<float>(point.x));
    y.push_back(static_cast<float>(point.y));
    normals.push_back(normal);
    joins.push_back(joins_previous ? 1 : 0);
  }
  void clear() {
    x.clear();
    y.clear();
    normals.clear();
    joins.clear();
  }

  std::vector<float> x, y;
  std::vector<Point> normals;       ///< Towards the road, of length 1.
  std::vector<std::uint8_t> joins;  ///< Whether an edge leads here from the point before.
  std::vector<float> depths;
};

/// Finds the points that may lie within some bounds. Neighbours along an edge are near each other, so it keeps the
/// bounds of each group of them, and of each run of such groups.
class KerbIndex {
 public:
  static constexpr std::size_t group = 4;

  /// Repeats the last point, to fill the last group.
  void build(Kerb& kerb) {
    const std::size_t padded = (kerb.size() + group - 1) / group * group;
    for (std::vector<float>* axis : {&kerb.x, &kerb.y}) axis->resize(padded, float{axis->back()});
    groups_.clear();
    runs_.clear();
    for (std::size_t i = 0; i < padded; ++i) {
      const Bounds point{kerb.x[i], kerb.y[i], kerb.x[i], kerb.y[i]};
      if (i % group == 0) groups_.push_back(point);
      if (i % (group * run) == 0) runs_.push_back(point);
      groups_.back() = joined(groups_.back(), point);
      runs_.back() = joined(runs_.back(), point);
    }
  }

  const Bounds& bounds_of_group(std::size_t first_point) const { return groups_[first_point / group]; }

  /// `visit` gets the first point of each group that overlaps `within`, unless it overlaps `done` too.
  template <typename Visit>
  void for_each_group(const Bounds& within, const Bounds& done, const Visit& visit) const {
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (!overlap(runs_[i], within)) continue;
      for (std::size_t k = i * run; k < std::min((i + 1) * run, groups_.size()); ++k) {
        if (overlap(groups_[k], within) && !overlap(groups_[k], done)) visit(k * group);
      }
    }
  }

  static Bounds joined(const Bounds& a, const Bounds& b) {
    return {std::min(a.min_x, b.min_x), std::min(a.min_y, b.min_y), std::max(a.max_x, b.max_x),
            std::max(a.max_y, b.max_y)};
  }

 private:
  static constexpr std::size_t run = 8;

  static bool overlap(const Bounds& a, const Bounds& b) {
    return std::max(std::max(a.min_x - b.max_x, b.min_x - a.max_x), std::max(a.min_y - b.max_y, b.min_y - a.max_y)) <=
           0;
  }

  std::vector<Bounds> groups_, runs_;
};

}  // namespace rasterfeed
