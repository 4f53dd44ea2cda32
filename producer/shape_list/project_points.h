#pragma once

#include "common/base/matrix.h"
#include "producer/draw_list/draw_list.h"

namespace rasterfeed {

/// Takes world points to subpixels. `boxes` gets the pixels that strokes may change between the points before `split`,
/// and between the others; with a `split` of 0 both get the whole. False if a point is beyond the draw list's range.
bool project_points(const Matrix<3>& matrix, std::span<const double> world_x, std::span<const double> world_y,
                    std::size_t split, std::int32_t* x, std::int32_t* y, std::array<PixelBox, 2>& boxes);

}  // namespace rasterfeed
