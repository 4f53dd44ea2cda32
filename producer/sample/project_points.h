#pragma once

#include <optional>

#include "producer/draw_list.h"
#include "producer/matrix.h"

namespace rasterfeed {

/// Takes world points to subpixels, and returns the pixels that strokes between them may change. Nothing if a point is
/// beyond the draw list's range.
std::optional<PixelBox> project_points(const Matrix<3>& matrix, std::span<const double> world_x,
                                       std::span<const double> world_y, std::int32_t* x, std::int32_t* y);

}  // namespace rasterfeed
