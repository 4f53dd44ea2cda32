#include "producer/shape_list/project_points.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "producer/shape_list/project_points.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
HWY_INLINE bool project_with(D d, const Matrix<3>& matrix, const double* world_x, const double* world_y,
                             std::size_t split, std::size_t count, std::int32_t* x, std::int32_t* y,
                             std::array<PixelBox, 2>& boxes) {
  const hn::Rebind<std::int32_t, D> d32;
  // Scaling by a power of two commutes with rounding, so it can go into the matrix.
  const auto entry = [&](int row, int column)
                         HWY_ATTR { return hn::Set(d, matrix[row][column] * (1 << subpixel_bits)); };
  const hn::Vec<D> rows[2][3] = {{entry(0, 0), entry(0, 1), entry(0, 2)}, {entry(1, 0), entry(1, 1), entry(1, 2)}};
  for (std::size_t part = split == 0 ? 1 : 0; part < 2; ++part) {
    auto left = hn::Set(d32, INT32_MAX), top = left;
    auto right = hn::Set(d32, INT32_MIN), bottom = right;
    const std::size_t end = part == 0 ? split : count;
    for (std::size_t next = part * split; next < end; next += hn::Lanes(d)) {
      const std::size_t i = std::min(next, end - hn::Lanes(d));
      const auto from_x = hn::LoadU(d, world_x + i);
      const auto from_y = hn::LoadU(d, world_y + i);
      // These saturate, so a point out of range shows in the box.
      const auto to_x = hn::DemoteTo(d32, (rows[0][0] * from_x + rows[0][1] * from_y) + rows[0][2]);
      const auto to_y = hn::DemoteTo(d32, (rows[1][0] * from_x + rows[1][1] * from_y) + rows[1][2]);
      hn::StoreU(to_x, d32, x + i);
      hn::StoreU(to_y, d32, y + i);
      left = hn::Min(left, to_x);
      right = hn::Max(right, to_x);
      top = hn::Min(top, to_y);
      bottom = hn::Max(bottom, to_y);
    }
    const std::int32_t min_x = hn::GetLane(hn::MinOfLanes(d32, left));
    const std::int32_t min_y = hn::GetLane(hn::MinOfLanes(d32, top));
    const std::int32_t max_x = hn::GetLane(hn::MaxOfLanes(d32, right));
    const std::int32_t max_y = hn::GetLane(hn::MaxOfLanes(d32, bottom));
    if (std::min(min_x, min_y) <= -most_coordinate || std::max(max_x, max_y) >= most_coordinate) return false;
    boxes[part] = DrawList::box_around(min_x, min_y, max_x, max_y);
    if (split == 0) boxes[0] = boxes[1];
  }
  return true;
}

bool project(const Matrix<3>& matrix, const double* world_x, const double* world_y, std::size_t split,
             std::size_t count, std::int32_t* x, std::int32_t* y, std::array<PixelBox, 2>& boxes) {
  const hn::CappedTag<double, 4> wide;
  if (std::min(split == 0 ? count : split, count - split) >= hn::Lanes(wide)) {
    return project_with(wide, matrix, world_x, world_y, split, count, x, y, boxes);
  }
  return project_with(hn::CappedTag<double, 1>(), matrix, world_x, world_y, split, count, x, y, boxes);
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rasterfeed {

HWY_EXPORT(project);

bool project_points(const Matrix<3>& matrix, std::span<const double> world_x, std::span<const double> world_y,
                    std::size_t split, std::int32_t* x, std::int32_t* y, std::array<PixelBox, 2>& boxes) {
  return HWY_DYNAMIC_DISPATCH(project)(matrix, world_x.data(), world_y.data(), split, world_x.size(), x, y, boxes);
}

}  // namespace rasterfeed
#endif
