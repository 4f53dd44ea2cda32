#include "tests/support/pictures.h"

#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "producer/cpu/painter.h"

namespace rasterfeed::test {
namespace {

constexpr int subpixels = 1 << subpixel_bits;

Polyline random_box(Random& random, double x, double y, double size) {
  const double yaw = random.chance(0.3) ? 0 : random.between(-3.2, 3.2);
  const double length = random.between(0, size);
  const double width = random.between(0, size / 2);
  Polyline box;
  for (const auto [a, b] : {std::array{-length, -width}, {-length, width}, {length, width}, {length, -width}}) {
    box.push_back({static_cast<int>((x + a * std::cos(yaw) - b * std::sin(yaw)) * subpixels),
                   static_cast<int>((y + a * std::sin(yaw) + b * std::cos(yaw)) * subpixels)});
  }
  return box;
}

Polyline random_walk(Random& random, double x, double y, int reach) {
  const double stride = std::array{0.3, 3.0, 3.0, 20.0, 150.0}[random.below(5)];
  // Rounding goes wrong first on whole and half pixels, and on level, upright and empty strokes.
  const int grid = std::array{1, 1, subpixels / 2, subpixels}[random.below(4)];
  const double far_share = random.chance(0.15) ? 0.3 : 0;
  Polyline points(2 + random.below(random.chance(0.3) ? 45 : 6));
  for (auto& point : points) {
    if (random.chance(0.85)) x += random.between(-stride, stride);
    if (random.chance(0.85)) y += random.between(-stride, stride);
    point = {static_cast<int>(x * subpixels) / grid * grid, static_cast<int>(y * subpixels) / grid * grid};
    for (int& coordinate : point) {
      if (random.chance(far_share)) coordinate = static_cast<int>(random.between(-reach, reach) * subpixels);
    }
  }
  return points;
}

Call random_shape(Random& random, int width, int height, int reach, Colour colour) {
  Call shape{static_cast<Call::Kind>(random.below(3)), colour, {}};
  const bool boxes = shape.kind == Call::Kind::filled && random.chance(0.5);
  for (std::size_t count = 1 + random.below(boxes ? 20 : 2); count > 0; --count) {
    const double x = random.between(-12, width + 12);
    const double y = random.between(-12, height + 12);
    shape.outlines.push_back(boxes ? random_box(random, x, y, 12) : random_walk(random, x, y, reach));
  }
  return shape;
}

}  // namespace

ImageShape Picture::shape() const {
  ImageShape shape{0, height, width};
  for (const Plane& plane : planes) shape.channels += plane.channels;
  return shape;
}

DrawList Picture::draw_list() const {
  DrawList list;
  list.reset(width, height);
  for (const Plane& plane : planes) {
    list.begin_layer(plane.channels, plane.background);
    for (const Call& shape : plane.shapes) {
      const std::uint32_t fill = shape.kind == Call::Kind::filled ? list.new_fill() : 0;
      for (Polyline points : shape.outlines) {
        if (shape.kind != Call::Kind::open) points.insert(points.begin(), points.back());
        const std::uint32_t first = list.add_points(points.size());
        for (std::size_t i = 0; i < points.size(); ++i) {
          list.x()[first + i] = points[i][0];
          list.y()[first + i] = points[i][1];
        }
        list.add_path(first, points.size(), shape.colour, fill);
      }
    }
  }
  return list;
}

std::vector<Picture> random_pictures(std::uint64_t seed, int count, int reach) {
  Random random(seed);
  const auto side = [&random] {
    return random.chance(0.3) ? std::array{1, 8, 32, 64, 224}[random.below(5)]
                              : 2 + static_cast<int>(random.below(130));
  };
  const auto colour = [&random](int channels) { return Colour(random.next()) & (channels == 1 ? 0xff : 0xffffff); };
  Picture empty{side(), side(), {}};
  for (const int channels : {1, 3, 1}) {
    const Colour usual = channels == 1 ? 0 : rgb(255, 255, 255);
    empty.planes.push_back({channels, random.chance(0.7) ? usual : colour(channels), {}});
  }
  std::vector<Picture> pictures(count, empty);
  for (Picture& picture : pictures) {
    for (Plane& plane : picture.planes) {
      // Few colours, so that runs of one colour occur, and colours come back.
      const std::array palette = {colour(plane.channels), colour(plane.channels), Colour{255}};
      for (std::size_t shapes = random.below(9); shapes > 0; --shapes) {
        plane.shapes.push_back(random_shape(random, picture.width, picture.height, reach, palette[random.below(3)]));
      }
    }
  }
  return pictures;
}

Picture crowded_picture() {
  Random random(5);
  const auto scribble = [&random](std::size_t points, double top, double bottom) {
    Polyline outline(points);
    for (auto& point : outline) {
      point = {static_cast<int>(random.between(8, 16) * subpixels),
               static_cast<int>(random.between(top, bottom) * subpixels)};
    }
    return outline;
  };
  Picture picture{40, 36, {{3, rgb(255, 255, 255), {}}, {1, 0, {{Call::Kind::filled, 255, {}}}}}};
  for (int i = 0; i < 36; ++i) {
    const auto colour = static_cast<Colour>(random.next() & 0xffffff);
    picture.planes[0].shapes.push_back({Call::Kind::open, colour, {scribble(i < 4 ? most_path_points : 2000, 8, 16)}});
    // Each leaves a mark where no later one paints, so a lost path shows.
    picture.planes[0].shapes.push_back(
        {Call::Kind::filled, colour, {random_box(random, 2 + 2 * (i % 18), i < 18 ? 22 : 30, 2)}});
  }
  // One fill that outlasts a dispatch: its parity must survive.
  auto& outlines = picture.planes[1].shapes[0].outlines;
  for (int i = 0; i < 3000; ++i) {
    const int row = 8 + i % 8;
    const int height = i % 20 == 0 ? 8 : 0;  // Most are level, since OpenCV's time grows with the square of the others.
    outlines.push_back(i % 500 == 0 ? random_box(random, 16, 20, 18) : scribble(12, row, row + height));
  }
  return picture;
}

Bytes paint_on_cpu(const Picture& picture) { return paint_list(picture.draw_list(), picture.shape()); }

Bytes paint_list(const DrawList& list, ImageShape shape) {
  static CpuPainter painter;  // As in a renderer, what one picture leaves must not show in the next.
  const SlotLayout layout = SlotLayout::of(0, shape.channels, shape.height, shape.width);
  std::vector<std::byte> slot(layout.least_slot_bytes(), std::byte{0xa5});
  TileWriter writer(slot, layout.tiles_at(1));
  painter.draw(list, reinterpret_cast<BlockEntry*>(slot.data()), writer);
  if (!writer.fits()) throw std::logic_error("a sample overflowed the least slot");
  return unpack(shape, slot.data(), slot.data());
}

Bytes unpack(ImageShape shape, const std::byte* slot, const std::byte* directory) {
  Bytes image;
  image.reserve(shape.values());
  const auto* entries = reinterpret_cast<const BlockEntry*>(directory);
  for (int channel = 0; channel < shape.channels; ++channel) {
    for (int y = 0; y < shape.height; ++y) {
      for (int x = 0; x < shape.width; ++x) {
        const BlockEntry entry =
            entries[(channel * blocks_in(shape.height) + y / 32) * blocks_in(shape.width) + x / 32];
        const unsigned bit = 1U << (y / 8 % 4 * 4 + x / 8 % 4);
        const std::size_t tile = entry.first_tile + std::popcount(entry.present & (bit - 1));
        image.push_back((entry.present & bit) != 0 ? std::uint8_t(slot[tile * 64 + y % 8 * 8 + x % 8])
                                                   : std::uint8_t(entry.background));
      }
    }
  }
  return image;
}

std::vector<std::byte> random_slot(ImageShape shape, const SlotLayout& layout, std::size_t samples, Random& random) {
  std::vector<std::byte> slot(layout.tiles_at(samples) + samples * layout.most_tile_bytes);
  for (std::byte& byte : slot) byte = static_cast<std::byte>(random.next());
  auto next_tile = static_cast<std::uint32_t>(layout.tiles_at(samples) / tile_bytes);
  for (std::size_t sample = 0; sample < samples; ++sample) {
    auto* entry = reinterpret_cast<BlockEntry*>(&slot[layout.directory_at(samples, sample)]);
    for (int channel = 0; channel < shape.channels; ++channel) {
      const auto background = static_cast<std::uint16_t>(random.chance(0.5) ? 0 : random.below(256));
      const double share = std::array{0.0, 0.05, 0.5, 1.0}[(channel + sample + 2) % 4];
      for (int top = 0; top < shape.height; top += block_side) {
        for (int left = 0; left < shape.width; left += block_side, ++entry) {
          *entry = {next_tile, 0, background};
          for (int bit = 0; bit < 16; ++bit) {
            const bool inside = left + bit % 4 * tile_side < shape.width && top + bit / 4 * tile_side < shape.height;
            if (inside && random.chance(share)) entry->present |= 1U << bit;
          }
          next_tile += std::popcount(entry->present);
        }
      }
    }
  }
  return slot;
}

::testing::AssertionResult same_image(ImageShape shape, const Bytes& got, const Bytes& wanted) {
  if (got == wanted) return ::testing::AssertionSuccess();
  if (got.size() != wanted.size())
    return ::testing::AssertionFailure() << got.size() << " bytes, not " << wanted.size();
  const auto at = std::mismatch(got.begin(), got.end(), wanted.begin()).first - got.begin();
  return ::testing::AssertionFailure() << "in an image " << shape.width << " wide and " << shape.height
                                       << " high, channel " << at / shape.width / shape.height << " at ("
                                       << at % shape.width << ", " << at / shape.width % shape.height << ") is "
                                       << int{got[at]} << ", not " << int{wanted[at]};
}

void on_every_target(const std::function<void()>& body) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace rasterfeed::test
