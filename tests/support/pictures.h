#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "common/config/config.h"
#include "common/sample/tiles.h"
#include "demo/random.h"
#include "producer/draw_list/draw_list.h"

namespace rasterfeed::test {

using demo::Random;
/// A dense image, by channel, row and column.
using Bytes = std::vector<std::uint8_t>;
using Polyline = std::vector<std::array<int, 2>>;  ///< In subpixels.

/// One call of fillPoly or polylines.
struct Call {
  enum class Kind { open, closed, filled } kind;
  Colour colour;
  std::vector<Polyline> outlines;
};

struct Plane {
  int channels;
  Colour background;
  std::vector<Call> shapes;
};

struct Picture {
  int width, height;
  std::vector<Plane> planes;

  ImageShape shape() const;
  DrawList draw_list() const;
};

/// Pictures of one size and one set of planes, as a job's are. No point is over `reach` pixels from the origin.
std::vector<Picture> random_pictures(std::uint64_t seed, int count, int reach = 16'000);
/// Tens of thousands of strokes over one tile, with fills among them.
Picture crowded_picture();

Bytes paint_on_cpu(const Picture& picture);
Bytes paint_list(const DrawList& list, ImageShape shape);

/// The tile format, read a pixel at a time.
Bytes unpack(ImageShape shape, const std::byte* slot, const std::byte* directory);
/// A slot of samples with random records, backgrounds and tiles.
std::vector<std::byte> random_slot(ImageShape shape, const SlotLayout& layout, std::size_t samples, Random& random);

::testing::AssertionResult same_image(ImageShape shape, const Bytes& got, const Bytes& wanted);

/// Calls `body` with dispatch forced to each vector target of this machine.
void on_every_target(const std::function<void()>& body);

}  // namespace rasterfeed::test
