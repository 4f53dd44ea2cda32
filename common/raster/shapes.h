#pragma once

#include <cstdint>

#include "common/raster/turn.h"

/// The shapes that a picture is made of, and their projection from the world frame to subpixels.
namespace rasterfeed {

inline constexpr int subpixel_bits = 9;

/// 0x00BBGGRR. A layer of one channel uses R.
using Colour = std::uint32_t;

constexpr Colour rgb(Colour red, Colour green, Colour blue) { return red | green << 8 | blue << 16; }

/// How a shape is drawn.
enum class Form : std::uint8_t {
  boxes,       ///< One even-odd fill of several boxes, so where two overlap, the overlap stays empty.
  area,        ///< A filled polygon.
  outline,     ///< A polygon's edges.
  line,        ///< An open line.
  boundaries,  ///< The two halves of a lane's points, as two open lines.
  middle,      ///< The open line halfway between those halves.
  hole,        ///< A polygon that is cut out of the area before it. An area and its holes are one even-odd fill.
};

/// An agent's footprint in the world.
struct alignas(16) Box {
  double x, y;
  float length, width, yaw;
  std::uint32_t origin;  ///< Which state the box came from, for the message if it cannot be drawn.
};

/// The two upper rows of the matrix from the world to the picture, times 512. Scaling by a power of two commutes with
/// rounding, so it gives the subpixels that scaling afterwards would.
struct Projection {
  double rows[2][3];

  RASTERFEED_PORTABLE double subpixels(int axis, double x, double y) const {
    return (rows[axis][0] * x + rows[axis][1] * y) + rows[axis][2];
  }
};

struct Corner {
  double x, y;
};

/// A corner of a box in subpixels, before it is truncated. Corners 0 to 3 are in l5kit's order.
RASTERFEED_PORTABLE Corner corner_of(const Box& box, Turn turn, int corner, const Projection& projection) {
  const double along = (corner < 2 ? -0.5 : 0.5) * box.length;
  const double across = (corner == 0 || corner == 3 ? -0.5 : 0.5) * box.width;
  const double x = (along * turn.cosine - across * turn.sine) + box.x;
  const double y = (along * turn.sine + across * turn.cosine) + box.y;
  return {projection.subpixels(0, x, y), projection.subpixels(1, x, y)};
}

}  // namespace rasterfeed
