#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rasterfeed::cli {

using Ink = std::array<int, 3>;  ///< Red, green and blue.

/// A place in pixels. Whole numbers are the pixels' centres, as in a sample's image.
struct Spot {
  double x, y;
};

/// An RGB picture with the few drawing operations that previews need. Drawing is clipped to the picture.
class Picture {
 public:
  static constexpr int letter_width = 6;
  static constexpr int line_height = 11;

  Picture(int width, int height, Ink ground);

  int width() const { return width_; }
  int height() const { return height_; }

  /// `strength` runs from 0, which changes nothing, to 1.
  void blend(int x, int y, Ink ink, double strength = 1);
  void fill(int left, int top, int width, int height, Ink ink);
  /// Draws a dot if the two ends are equal.
  void line(Spot from, Spot to, Ink ink, double width = 1, double strength = 1);
  /// Writes in capitals. A byte that has no glyph becomes a box.
  void write(int left, int top, std::string_view text, Ink ink);
  /// Each pixel of `other` becomes a square of `zoom` pixels a side.
  void paste(int left, int top, const Picture& other, int zoom = 1);

  std::string png() const;

 private:
  int width_, height_;
  std::vector<std::array<std::uint8_t, 3>> pixels_;
};

}  // namespace rasterfeed::cli
