#pragma once

#include <cmath>
#include <numbers>

#include "common/config/paints.h"
#include "producer/sample/world/view.h"
#include "producer/shape_list/shape_list.h"

namespace rasterfeed {

/// Values beyond the paint's range get the colour of its nearer end. NaN means that the value is not known.
inline Colour colour_for(const ResolvedPaint& paint, double value) {
  if (std::isnan(value)) return rgb(paint.colour);
  const double share = std::clamp((value - paint.range[0]) / (paint.range[1] - paint.range[0]), 0.0, 1.0);
  const double place = share * static_cast<double>(paint.colours.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), paint.colours.size() - 2);
  Rgb colour{};
  for (std::size_t i = 0; i < 3; ++i) {
    const int from = paint.colours[below][i];
    const double mixed = from + (paint.colours[below + 1][i] - from) * (place - static_cast<double>(below));
    colour[i] = static_cast<int>(std::nearbyint(mixed));
  }
  return rgb(colour);
}

/// One of the three values of a direction that is given in the world. It is measured in the sample's own coordinates,
/// like its targets, so it turns and is mirrored with an augmentation.
inline double direction_value(PaintValue value, const View& view, Point direction) {
  const Matrix<3>& matrix = view.picture_from_world;
  const double x = matrix[0][0] * direction.x + matrix[0][1] * direction.y;
  const double down = matrix[1][0] * direction.x + matrix[1][1] * direction.y;
  const double y = view.config.set_origin_to_bottom ? -down : down;
  if (x == 0 && y == 0) return NAN;
  if (value == PaintValue::direction) return std::atan2(y, x) * (180 / std::numbers::pi);
  return (value == PaintValue::direction_x ? x : y) / std::sqrt(x * x + y * y);
}

}  // namespace rasterfeed
