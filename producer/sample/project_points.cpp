#include "producer/sample/project_points.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "producer/sample/project_points.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Writes one coordinate of `count` points, at least a vector's worth, and gives its least and greatest value.
template <typename D>
HWY_INLINE std::array<double, 2> project_axis(D d, const std::array<double, 3>& row, const double* world_x,
                                              const double* world_y, std::size_t count, std::int32_t* out) {
  const hn::Rebind<std::int32_t, D> d32;
  // Scaling by a power of two commutes with rounding, so it can go into the matrix.
  constexpr double subpixels = 1 << subpixel_bits;
  const auto from_x = hn::Set(d, row[0] * subpixels);
  const auto from_y = hn::Set(d, row[1] * subpixels);
  const auto shift = hn::Set(d, row[2] * subpixels);
  auto least = hn::Set(d, HUGE_VAL);
  auto most = hn::Set(d, -HUGE_VAL);
  for (std::size_t next = 0; next < count; next += hn::Lanes(d)) {
    const std::size_t i = std::min(next, count - hn::Lanes(d));
    const auto value = (from_x * hn::LoadU(d, world_x + i) + from_y * hn::LoadU(d, world_y + i)) + shift;
    least = hn::Min(least, value);
    most = hn::Max(most, value);
    hn::StoreU(hn::DemoteTo(d32, value), d32, out + i);
  }
  return {hn::GetLane(hn::MinOfLanes(d, least)), hn::GetLane(hn::MaxOfLanes(d, most))};
}

template <typename D>
HWY_INLINE std::optional<PixelBox> project_with(D d, const Matrix<3>& matrix, std::span<const double> world_x,
                                                std::span<const double> world_y, std::int32_t* x, std::int32_t* y) {
  const auto [left, right] = project_axis(d, matrix[0], world_x.data(), world_y.data(), world_x.size(), x);
  const auto [top, bottom] = project_axis(d, matrix[1], world_x.data(), world_y.data(), world_x.size(), y);
  if (!(std::max(std::max(-left, right), std::max(-top, bottom)) < most_coordinate)) return std::nullopt;
  return DrawList::box_around(int(left), int(top), int(right), int(bottom));
}

std::optional<PixelBox> project(const Matrix<3>& matrix, std::span<const double> world_x,
                                std::span<const double> world_y, std::int32_t* x, std::int32_t* y) {
  const hn::CappedTag<double, 4> wide;
  if (world_x.size() >= hn::Lanes(wide)) return project_with(wide, matrix, world_x, world_y, x, y);
  return project_with(hn::CappedTag<double, 1>(), matrix, world_x, world_y, x, y);
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rasterfeed {

HWY_EXPORT(project);

std::optional<PixelBox> project_points(const Matrix<3>& matrix, std::span<const double> world_x,
                                       std::span<const double> world_y, std::int32_t* x, std::int32_t* y) {
  return HWY_DYNAMIC_DISPATCH(project)(matrix, world_x, world_y, x, y);
}

}  // namespace rasterfeed
#endif
