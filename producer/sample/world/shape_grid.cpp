#include "producer/sample/world/shape_grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rasterfeed {

ShapeGrid::ShapeGrid(std::span<const Bounds> shapes, double reach) {
  constexpr double most_cells_a_side = 512;
  Bounds all = shapes.empty() ? Bounds{} : shapes[0];
  double mean_side = 0;
  for (const Bounds& shape : shapes) {
    all = {std::min(all.min_x, shape.min_x), std::min(all.min_y, shape.min_y), std::max(all.max_x, shape.max_x),
           std::max(all.max_y, shape.max_y)};
    mean_side += std::max(shape.max_x - shape.min_x, shape.max_y - shape.min_y) / static_cast<double>(shapes.size());
  }
  const double span = std::max(all.max_x - all.min_x, all.max_y - all.min_y);
  origin_ = {all.min_x, all.min_y};
  cell_size_ = std::max({reach / 2, mean_side, span / most_cells_a_side});
  side_ = std::isfinite(span) ? static_cast<std::size_t>(span / cell_size_) + 1 : 1;

  const auto for_each_membership = [&](const auto& visit) {
    for (std::uint32_t i = 0; i < shapes.size(); ++i) {
      const std::size_t left = cell_of(shapes[i].min_x - reach, 0);
      const std::size_t right = cell_of(shapes[i].max_x + reach, 0);
      for (std::size_t y = cell_of(shapes[i].min_y - reach, 1); y <= cell_of(shapes[i].max_y + reach, 1); ++y) {
        for (std::size_t x = left; x <= right; ++x) visit(y * side_ + x, i);
      }
    }
  };
  cell_starts_.resize(side_ * side_ + 2);
  for_each_membership([this](std::size_t cell, std::uint32_t) { ++cell_starts_[cell + 2]; });
  std::partial_sum(cell_starts_.begin(), cell_starts_.end(), cell_starts_.begin());
  members_.resize(cell_starts_.back());
  for_each_membership([this](std::size_t cell, std::uint32_t shape) { members_[cell_starts_[cell + 1]++] = shape; });
}

std::size_t ShapeGrid::cell_of(double value, int axis) const {
  const double cell = (value - origin_[axis]) / cell_size_;
  return cell > 0 ? static_cast<std::size_t>(std::min(cell, static_cast<double>(side_ - 1))) : 0;
}

std::span<const std::uint32_t> ShapeGrid::near(Point point) const {
  const std::size_t cell = cell_of(point.y, 1) * side_ + cell_of(point.x, 0);
  return std::span(members_).subspan(cell_starts_[cell], cell_starts_[cell + 1] - cell_starts_[cell]);
}

}  // namespace rasterfeed
