// The insides of fills, as one bit a pixel until they are painted.
#if defined(RASTERFEED_FILLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RASTERFEED_FILLS_INL
#undef RASTERFEED_FILLS_INL
#else
#define RASTERFEED_FILLS_INL
#endif

#include <hwy/highway.h>

#include "producer/cpu/canvas.h"
#include "producer/cpu/edges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {

/// On each row that an edge crosses, flips the parity from there to the end of that word.
inline void mark_crossings(Canvas& canvas, const DrawList& list, const Path& path) {
  const IntTag d;
  std::uint32_t* const parity = canvas.parity.data();
  const std::ptrdiff_t pitch = canvas.bit_pitch;
  const std::int64_t width = canvas.width;
  const std::size_t count = path.points - 1;
  for (std::size_t first = 0; first < count; first += edge_lanes) {
    const Edges edges = load_edges(list, path, first);
    const auto upward = edges.y1 < edges.y0;
    const Ints top = hn::ShiftRight<subpixel_bits>(hn::Min(edges.y0, edges.y1));
    const Ints bottom = hn::ShiftRight<subpixel_bits>(hn::Max(edges.y0, edges.y1));
    const EdgeLanes lanes(
        {hn::IfThenElse(upward, edges.x1, edges.x0), top, hn::IfThenElse(upward, edges.x0, edges.x1), bottom});
    const auto crosses = hn::Max(top, hn::Zero(d)) < hn::Min(bottom, hn::Set(d, canvas.height));
    for (unsigned rest = bits_of(crosses) & first_bits(count - first); rest != 0; rest &= rest - 1) {
      const int i = std::countr_zero(rest);
      constexpr int to_fixed = 16 - subpixel_bits;
      const std::int64_t run = (std::int64_t{lanes.x1[i]} - lanes.x0[i]) << to_fixed;
      // Exact for these sizes, and quicker than a 64-bit division.
      const auto slope = static_cast<std::int64_t>(static_cast<double>(run) / (lanes.y1[i] - lanes.y0[i]));
      int y = std::max(lanes.y0[i], 0);
      std::int64_t x = (std::int64_t{lanes.x0[i]} << to_fixed) + slope * (y - lanes.y0[i]);
      for (const int end = std::min(lanes.y1[i], canvas.height); y < end; ++y, x += slope) {
        const std::int64_t pixel = x >> 16;
        const std::int64_t next = std::clamp<std::int64_t>(pixel + 1, 0, width);
        parity[(next >> 5) * pitch + y] ^= ~0U << (next & 31);
        if (HWY_UNLIKELY((x & 0xffff) == 0) && pixel >= 0 && pixel < width) {
          canvas.cover[(pixel >> 5) * pitch + y] |= 1U << (pixel & 31);
        }
      }
    }
  }
}

/// Ends a fill that lies within `box`: carries each row's parity from word to word, and moves it to the cover.
inline void close_fill(Canvas& canvas, const PixelBox& box) {
  const IntTag d;
  auto* const parity = reinterpret_cast<std::int32_t*>(canvas.parity.data());
  auto* const cover = reinterpret_cast<std::int32_t*>(canvas.cover.data());
  const std::ptrdiff_t pitch = canvas.bit_pitch;
  const std::ptrdiff_t last_word = ((box.right + 1) >> 5) * pitch;
  for (std::ptrdiff_t y = box.top & ~(edge_lanes - 1); y <= box.bottom; y += edge_lanes) {
    Ints inside = hn::Zero(d);
    for (std::ptrdiff_t at = (box.left >> 5) * pitch + y; at <= last_word + y; at += pitch) {
      inside = hn::BroadcastSignBit(inside) ^ hn::LoadU(d, parity + at);
      hn::StoreU(hn::Zero(d), d, parity + at);
      hn::StoreU(inside | hn::LoadU(d, cover + at), d, cover + at);
    }
  }
}

inline void paint_cover(Canvas& canvas, Colour colour) {
  const hn::RebindToUnsigned<IntTag> d;
  const auto paint = hn::Set(d, colour);
  const std::ptrdiff_t pitch = canvas.pitch;
  for (int block_x = 0; block_x < canvas.block_columns; ++block_x) {
    std::uint32_t* const cover = canvas.cover.data() + block_x * canvas.bit_pitch;
    for (int block_y = 0; block_y < canvas.block_rows; ++block_y) {
      if (canvas.touched[block_y * canvas.block_columns + block_x] == 0) continue;
      for (int y = block_y * block_side; y < (block_y + 1) * block_side; y += edge_lanes) {
        const auto rows = hn::LoadU(d, cover + y);
        if (hn::AllTrue(d, rows == hn::Zero(d))) continue;
        hn::StoreU(hn::Zero(d), d, cover + y);
        for (int x = 0; x < block_side; x += tile_side) {
          if (hn::AllTrue(d, (rows & hn::Set(d, 0xffU << x)) == hn::Zero(d))) continue;
          Colour* column = canvas.at(block_x * block_side + x, y);
          auto bit = hn::Set(d, 1U << x);
          for (int i = 0; i < tile_side; ++i, column += pitch, bit += bit) {
            hn::StoreU(hn::IfThenElse(hn::TestBit(rows, bit), paint, hn::LoadU(d, column)), d, column);
          }
        }
      }
    }
  }
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
