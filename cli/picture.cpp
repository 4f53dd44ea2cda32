#include "cli/picture.h"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "common/base/fail.h"

namespace rasterfeed::cli {
namespace {

/// Each entry is a character followed by its bitmap: seven rows of five pixels.
constexpr auto glyphs = std::to_array<std::string_view>({
    "A .###. #...# #...# ##### #...# #...# #...#", "B ####. #...# #...# ####. #...# #...# ####.",
    "C .#### #.... #.... #.... #.... #.... .####", "D ####. #...# #...# #...# #...# #...# ####.",
    "E ##### #.... #.... ####. #.... #.... #####", "F ##### #.... #.... ####. #.... #.... #....",
    "G .#### #.... #.... #..## #...# #...# .###.", "H #...# #...# #...# ##### #...# #...# #...#",
    "I .###. ..#.. ..#.. ..#.. ..#.. ..#.. .###.", "J ....# ....# ....# ....# ....# #...# .###.",
    "K #...# #..#. #.#.. ##... #.#.. #..#. #...#", "L #.... #.... #.... #.... #.... #.... #####",
    "M #...# ##.## #.#.# #...# #...# #...# #...#", "N #...# ##..# #.#.# #..## #...# #...# #...#",
    "O .###. #...# #...# #...# #...# #...# .###.", "P ####. #...# #...# ####. #.... #.... #....",
    "Q .###. #...# #...# #...# #...# #..#. .##.#", "R ####. #...# #...# ####. #..#. #...# #...#",
    "S .#### #.... #.... .###. ....# ....# ####.", "T ##### ..#.. ..#.. ..#.. ..#.. ..#.. ..#..",
    "U #...# #...# #...# #...# #...# #...# .###.", "V #...# #...# #...# #...# .#.#. .#.#. ..#..",
    "W #...# #...# #...# #...# #.#.# ##.## #...#", "X #...# #...# .#.#. ..#.. .#.#. #...# #...#",
    "Y #...# #...# .#.#. ..#.. ..#.. ..#.. ..#..", "Z ##### ....# ...#. ..#.. .#... #.... #####",
    "0 .###. #...# #...# #.#.# #...# #...# .###.", "1 ..#.. .##.. #.#.. ..#.. ..#.. ..#.. #####",
    "2 .###. #...# ....# ..##. .#... #.... #####", "3 ####. ....# ....# .###. ....# ....# ####.",
    "4 #..#. #..#. #..#. ##### ...#. ...#. ...#.", "5 ##### #.... ####. ....# ....# #...# .###.",
    "6 .###. #.... #.... ####. #...# #...# .###.", "7 ##### ....# ...#. ...#. ..#.. ..#.. ..#..",
    "8 .###. #...# #...# .###. #...# #...# .###.", "9 .###. #...# #...# .#### ....# ....# .###.",
    "  ..... ..... ..... ..... ..... ..... .....", ". ..... ..... ..... ..... ..... ..... ..#..",
    ", ..... ..... ..... ..... ..... ..#.. .#...", ": ..... ..... ..#.. ..... ..... ..#.. .....",
    "- ..... ..... ..... .###. ..... ..... .....", "_ ..... ..... ..... ..... ..... ..... #####",
    "+ ..... ..#.. ..#.. ##### ..#.. ..#.. .....", "/ ....# ...#. ...#. ..#.. .#... .#... #....",
});
constexpr std::string_view unknown_glyph = "? ##### #...# #...# #...# #...# #...# #####";

}  // namespace

Picture::Picture(int width, int height, Ink ground)
    : width_(width), height_(height), pixels_(std::size_t{1} * width * height) {
  fill(0, 0, width, height, ground);
}

void Picture::blend(int x, int y, Ink ink, double strength) {
  if (x < 0 || y < 0 || x >= width_ || y >= height_ || strength <= 0) return;
  std::uint8_t* const pixel = pixels_[std::size_t{1} * y * width_ + x].data();
  for (std::size_t i = 0; i < 3; ++i) pixel[i] += static_cast<int>(std::lround((ink[i] - pixel[i]) * strength));
}

void Picture::fill(int left, int top, int width, int height, Ink ink) {
  const std::array pixel = {std::uint8_t(ink[0]), std::uint8_t(ink[1]), std::uint8_t(ink[2])};
  const int first = std::max(left, 0);
  const int end = std::min(left + width, width_);
  for (int y = std::max(top, 0); y < std::min(top + height, height_) && first < end; ++y) {
    std::fill_n(&pixels_[std::size_t{1} * y * width_ + first], end - first, pixel);
  }
}

void Picture::line(Spot from, Spot to, Ink ink, double width, double strength) {
  if (!std::isfinite(from.x + from.y + to.x + to.y)) return;
  const double reach = (width + 1) / 2;
  const auto span = [reach](double a, double b, double size) {
    return std::pair(static_cast<int>(std::clamp(std::min(a, b) - reach, 0.0, size)),
                     static_cast<int>(std::clamp(std::max(a, b) + reach + 1, 0.0, size)));
  };
  const auto [left, right] = span(from.x, to.x, width_);
  const auto [top, bottom] = span(from.y, to.y, height_);
  const Spot step{to.x - from.x, to.y - from.y};
  const double square = std::max(step.x * step.x + step.y * step.y, 1e-12);
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const double share = std::clamp(((x - from.x) * step.x + (y - from.y) * step.y) / square, 0.0, 1.0);
      const double distance = std::hypot(x - from.x - share * step.x, y - from.y - share * step.y);
      blend(x, y, ink, strength * std::min(reach - distance, 1.0));
    }
  }
}

void Picture::write(int left, int top, std::string_view text, Ink ink) {
  for (const char letter : text) {
    const int capital = letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
    const auto found = std::ranges::find(glyphs, capital, [](std::string_view glyph) { return int{glyph[0]}; });
    const std::string_view rows = (found != glyphs.end() ? *found : unknown_glyph).substr(2);
    for (int i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] == '#') blend(left + i % 6, top + i / 6, ink);
    }
    left += letter_width;
  }
}

void Picture::paste(int left, int top, const Picture& other, int zoom) {
  for (int y = std::max(top, 0); y < std::min(top + other.height_ * zoom, height_); ++y) {
    auto* const to = &pixels_[std::size_t{1} * y * width_];
    const auto* const from = &other.pixels_[std::size_t{1} * ((y - top) / zoom) * other.width_];
    const int end = std::min(left + other.width_ * zoom, width_);
    for (int x = std::max(left, 0); x < end; ++x) to[x] = from[(x - left) / zoom];
  }
}

std::string Picture::png() const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = png_uint_32(width_),
                  .height = png_uint_32(height_),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0) {
    fail_system("cannot encode the picture ({})", image.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace rasterfeed::cli
