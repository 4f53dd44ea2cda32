#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "common/sample/tiles.h"
#include "producer/draw_list/draw_list.h"

namespace rasterfeed {

/// A layer while it is drawn. Packing puts back the background of the tiles that it reads, so it is never cleared.
///
/// Pixels lie column by column. The subject faces along x and so do most lanes, so the three pixels across a stroke
/// are mostly neighbours in memory. A margin takes what strokes spill over the edge, and is never read.
class Canvas {
 public:
  static constexpr int margin = 8;
  static constexpr int deep_rows = 5;
  static constexpr int line_pixels = 64 / sizeof(Colour);

  Canvas(int width, int height, Colour background)
      : width(width),
        height(height),
        background(background),
        pitch(odd_lines(tiles_in(height) * tile_side + margin)),
        block_columns(blocks_in(width)),
        block_rows(blocks_in(height)),
        bit_pitch(block_rows * block_side + margin),
        touched(std::size_t{1} * block_columns * block_rows),
        parity(std::size_t{1} * (block_columns + 1) * bit_pitch),
        cover(parity.size()),
        deep(2 * parity.size()),
        pixels_(std::size_t{1} * (tiles_in(width) * tile_side + 2 * margin) * pitch + line_pixels, background),
        origin_(pixels_.data() + margin * pitch +
                -(reinterpret_cast<std::uintptr_t>(pixels_.data()) / sizeof(Colour)) % line_pixels) {}
  Canvas(const Canvas&) = delete;

  Colour* at(int x, int y) { return origin_ + x * pitch + y; }
  /// Whether its pixels are too many to stay in a core's own cache, so that it pays to prefetch them.
  bool is_large() const { return pixels_.size() * sizeof(Colour) > (512 << 10); }

  /// Prefetches the cache lines that hold a block's touched tiles.
  void prefetch_block(int block_x, int block_y) {
    const unsigned tiles = touched[block_y * block_columns + block_x];
    // A line holds a column of two tiles.
    for (unsigned rest = (tiles | tiles >> tiles_across) & 0x0f0f; rest != 0; rest &= rest - 1) {
      const int tile = std::countr_zero(rest);
      const Colour* first = at(block_x * block_side + tile % tiles_across * tile_side,
                               block_y * block_side + tile / tiles_across * tile_side);
      for (int column = 0; column < tile_side; ++column) __builtin_prefetch(first + column * pitch, 1, 2);
    }
  }

  void cover_pixel(std::int64_t x, int y) {
    if (x >= 0 && x < width) cover[(x >> 5) * bit_pitch + y] |= 1U << (x & 31);
  }

  void touch(const PixelBox& box) {
    const auto span_in_block = [](int block, int low, int high, int bits_a_tile) {
      const int first = std::max(low / tile_side - block * tiles_across, 0);
      const int end = std::min(high / tile_side - block * tiles_across + 1, tiles_across);
      return (1U << (end * bits_a_tile)) - (1U << (first * bits_a_tile));
    };
    for (int y = box.top / block_side; y <= box.bottom / block_side; ++y) {
      const unsigned rows = span_in_block(y, box.top, box.bottom, tiles_across);
      for (int x = box.left / block_side; x <= box.right / block_side; ++x) {
        touched[y * block_columns + x] |= rows & (span_in_block(x, box.left, box.right, 1) * 0x1111);
      }
    }
  }

  const int width, height;
  const Colour background;
  const std::ptrdiff_t pitch;
  const int block_columns, block_rows;
  const std::ptrdiff_t bit_pitch;

  std::vector<std::uint16_t> touched;  ///< For each block, the tiles that may differ from the background.
  // One bit per pixel, in words of 32 along x: word (x / 32) * bit_pitch + y.
  std::vector<std::uint32_t> parity;  ///< The edges of the fill under way.
  std::vector<std::uint32_t> cover;   ///< The insides of finished fills that are not painted yet.
  /// Pixels that are covered for `deep_rows` rows downward. Here a word starts at every 16th x.
  std::vector<std::uint32_t> deep;

 private:
  /// Each column starts a cache line. With an odd number of lines a column, a row's pixels use all sets of the cache.
  static std::ptrdiff_t odd_lines(int pixels) { return ((pixels + line_pixels - 1) / line_pixels | 1) * line_pixels; }

  std::vector<Colour> pixels_;
  Colour* origin_;
};

}  // namespace rasterfeed
