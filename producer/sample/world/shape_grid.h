#pragma once

#include <vector>

#include "common/store/store.h"

namespace rasterfeed {

/// Narrows a large map to the shapes that may lie within `reach` of a point on both axes, in map order.
class ShapeGrid {
 public:
  ShapeGrid(std::span<const Bounds> shapes, double reach);

  std::span<const std::uint32_t> near(Point point) const;

 private:
  std::size_t cell_of(double value, int axis) const;

  std::array<double, 2> origin_{};
  double cell_size_ = 1;
  std::size_t side_ = 1;
  std::vector<std::uint32_t> cell_starts_;
  std::vector<std::uint32_t> members_;
};

}  // namespace rasterfeed
