#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "common/store/store.h"
#include "producer/draw_list/draw_list.h"

namespace rasterfeed {

/// Memory for the points that layers work out while a sample is made. Points never move until clear(), so outlines can
/// refer to them as they do to a map's.
class MadePoints {
 public:
  struct Stored {
    const double* x;
    const double* y;
    const Bounds* bounds;
  };

  /// The blocks stay, for the next sample.
  void clear() {
    block_ = used_ = points_ = 0;
    bounds_.clear();
  }

  /// There must be at least one point.
  Stored keep(std::span<const Point> points) {
    points_ += points.size();
    if (points_ > most_list_points) refuse_too_many_points();
    double* const x = room_for(2 * points.size());
    double* const y = x + points.size();
    Bounds bounds{points[0].x, points[0].y, points[0].x, points[0].y};
    for (std::size_t i = 0; i < points.size(); ++i) {
      x[i] = points[i].x;
      y[i] = points[i].y;
      bounds = {std::min(bounds.min_x, x[i]), std::min(bounds.min_y, y[i]), std::max(bounds.max_x, x[i]),
                std::max(bounds.max_y, y[i])};
    }
    return {x, y, &bounds_.emplace_back(bounds)};
  }

 private:
  double* room_for(std::size_t count) {
    constexpr std::size_t block_doubles = 1 << 13;
    for (; block_ < blocks_.size() && used_ + count > blocks_[block_].size(); ++block_) used_ = 0;
    if (block_ == blocks_.size()) blocks_.emplace_back(std::max(count, block_doubles));
    used_ += count;
    return blocks_[block_].data() + used_ - count;
  }

  std::vector<std::vector<double>> blocks_;
  std::size_t block_ = 0;
  std::size_t used_ = 0;  ///< Of that block.
  std::size_t points_ = 0;
  std::deque<Bounds> bounds_;
};

}  // namespace rasterfeed
