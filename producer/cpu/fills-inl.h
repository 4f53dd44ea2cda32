// The insides of fills, as one bit per pixel until they are painted.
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

/// One edge at a time, in 64 bits. `edges` run downward, and their y is in rows.
HWY_NOINLINE inline void mark_far_crossings(Canvas& canvas, const EdgeLanes& edges, unsigned wanted) {
  for (; wanted != 0; wanted &= wanted - 1) {
    const int i = std::countr_zero(wanted);
    const std::int64_t slope = ((std::int64_t{edges.x1[i]} - edges.x0[i]) << to_fixed) / (edges.y1[i] - edges.y0[i]);
    for (int y = std::max(edges.y0[i], 0); y < std::min(edges.y1[i], canvas.height); ++y) {
      const std::int64_t x = (std::int64_t{edges.x0[i]} << to_fixed) + slope * (y - edges.y0[i]);
      const std::int64_t next = std::clamp<std::int64_t>((x >> 16) + 1, 0, canvas.width);
      canvas.parity[(next >> 5) * canvas.bit_pitch + y] ^= ~0U << (next & 31);
      if ((x & 0xffff) == 0) canvas.cover_pixel(x >> 16, y);
    }
  }
}

/// trunc(run / rows), for |run| < 2^30 and 0 < rows < 2^15. The second division makes up for the first one's rounding.
HWY_INLINE Ints quotient_of(Ints run, Ints rows) {
  const IntTag d;
  const hn::Rebind<float, IntTag> df;
  const auto divisor = hn::ConvertTo(df, rows);
  const Ints size = hn::Abs(run);
  Ints quotient = hn::ConvertTo(d, hn::ConvertTo(df, size) / divisor);
  quotient += hn::ConvertTo(d, hn::Floor(hn::ConvertTo(df, size - quotient * rows) / divisor));
  const Ints sign = hn::BroadcastSignBit(run);
  return (quotient ^ sign) - sign;
}

/// All edges advance a row at a time. One that has ended flips nothing, which is quicker than a branch for each.
HWY_INLINE void mark_near_crossings(Canvas& canvas, const Edges& edges, Ints y, Ints end) {
  const IntTag d;
  const Ints one = hn::Set(d, 1);
  const Ints slope = quotient_of(hn::ShiftLeft<to_fixed>(edges.x1 - edges.x0), hn::Max(edges.y1 - edges.y0, one));
  const Ints width = hn::Set(d, canvas.width);
  const Ints pitch = hn::Set(d, static_cast<std::int32_t>(canvas.bit_pitch));
  std::uint32_t* const parity = canvas.parity.data();
  Ints x = hn::ShiftLeft<to_fixed>(edges.x0) + slope * (y - edges.y0);
  for (auto active = y < end; !hn::AllFalse(d, active); x += slope, y += one, active = y < end) {
    const Ints next = hn::Min(hn::Max(hn::ShiftRight<16>(x) + one, hn::Zero(d)), width);
    alignas(32) std::int32_t words[edge_lanes], flips[edge_lanes];
    hn::Store(hn::IfThenElse(active, hn::ShiftRight<5>(next) * pitch + y, hn::Iota(d, 0)), d, words);
    hn::Store(hn::VecFromMask(d, active) << (next & hn::Set(d, 31)), d, flips);
    // Keeps the compiler from pulling the lanes out of the registers one by one, which is slower than loading them.
    asm("" : "+m"(words), "+m"(flips));
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < edge_lanes; ++i) parity[static_cast<std::uint32_t>(words[i])] ^= flips[i];
    unsigned on_pixel = bits_of(hn::And(active, hn::ShiftLeft<16>(x) == hn::Zero(d)));
    if (HWY_LIKELY(on_pixel == 0)) continue;
    for (const EdgeLanes at({x, y, x, y}); on_pixel != 0; on_pixel &= on_pixel - 1) {
      canvas.cover_pixel(at.x0[std::countr_zero(on_pixel)] >> 16, at.y0[std::countr_zero(on_pixel)]);
    }
  }
}

/// On each row that an edge crosses, flips the parity from there to the end of that word. It empties the queue.
HWY_NOINLINE inline void mark_crossings(Canvas& canvas, EdgeQueue& queue) {
  const IntTag d;
  const std::size_t count = std::exchange(queue.count, 0);
  for (std::size_t first = 0; first < count; first += edge_lanes) {
    const Edges edges = queue.load(first);
    const auto upward = edges.y1 < edges.y0;
    const Edges down = {
        hn::IfThenElse(upward, edges.x1, edges.x0), hn::ShiftRight<subpixel_bits>(hn::Min(edges.y0, edges.y1)),
        hn::IfThenElse(upward, edges.x0, edges.x1), hn::ShiftRight<subpixel_bits>(hn::Max(edges.y0, edges.y1))};
    const Ints top = hn::Max(down.y0, hn::Zero(d));
    const Ints end = hn::IfThenElseZero(hn::FirstN(d, count - first), hn::Min(down.y1, hn::Set(d, canvas.height)));
    const unsigned crossing = bits_of(top < end);
    const Ints reach = hn::Abs(edges.x0) | hn::Abs(edges.x1) | hn::Abs(edges.y0) | hn::Abs(edges.y1);
    if (HWY_LIKELY((crossing & bits_of(reach > hn::Set(d, (1 << 22) - 1))) == 0)) {
      mark_near_crossings(canvas, down, top, end);
    } else {
      mark_far_crossings(canvas, EdgeLanes(down), crossing);
    }
  }
}

/// Queues the edges of a fill's path that cross a row of the image.
HWY_INLINE void queue_crossings(Canvas& canvas, const DrawList& list, const Path& path, EdgeQueue& queue) {
  const IntTag d;
  const std::size_t count = path.points - 1;
  const Ints bottom = hn::Set(d, canvas.height << subpixel_bits);
  for (std::size_t first = 0; first < count; first += edge_lanes) {
    const Edges edges = load_edges(list, path, first);
    const auto crosses =
        hn::Max(hn::Min(edges.y0, edges.y1), hn::Zero(d)) < hn::Min(hn::Max(edges.y0, edges.y1), bottom);
    queue.push(edges, hn::And(crosses, hn::FirstN(d, count - first)));
    if (queue.is_full()) mark_crossings(canvas, queue);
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

/// Fills `canvas.deep` from the cover.
inline void find_deep_cover(Canvas& canvas) {
  const hn::RebindToUnsigned<IntTag> d;
  const std::ptrdiff_t pitch = canvas.bit_pitch;
  for (std::ptrdiff_t y = 0; y < canvas.height; y += edge_lanes) {
    auto right = hn::Zero(d);
    for (std::ptrdiff_t word = canvas.block_columns - 1; word >= 0; --word) {
      const std::uint32_t* rows = canvas.cover.data() + word * pitch + y;
      auto all = hn::LoadU(d, rows);
      for (int below = 1; below < Canvas::deep_rows; ++below) all &= hn::LoadU(d, rows + below);
      hn::StoreU(all, d, canvas.deep.data() + 2 * word * pitch + y);
      hn::StoreU(hn::ShiftRight<16>(all) | hn::ShiftLeft<16>(right), d,
                 canvas.deep.data() + (2 * word + 1) * pitch + y);
      right = all;
    }
  }
}

/// A fill's edges whose strokes lie wholly under the cover, by `canvas.deep`. It may miss some.
HWY_INLINE hn::Mask<IntTag> buried_edges(const Edges& edges, const Canvas& canvas) {
  const IntTag d;
  const auto pixel = [d](Ints subpixels, int spread, int size) HWY_ATTR {
    return hn::Min(hn::Max(hn::ShiftRight<subpixel_bits>(subpixels) + hn::Set(d, spread), hn::Zero(d)),
                   hn::Set(d, size - 1));
  };
  // A stroke reaches two pixels past its ends, and three to the right, because x is rounded down here.
  const Ints left = pixel(hn::Min(edges.x0, edges.x1), -2, canvas.width);
  const Ints breadth = pixel(hn::Max(edges.x0, edges.x1), 3, canvas.width) - left;
  const Ints top = pixel(hn::Min(edges.y0, edges.y1), -2, canvas.height);
  const Ints lower = pixel(hn::Max(edges.y0, edges.y1), 3 - Canvas::deep_rows, canvas.height);
  const Ints fifteen = hn::Set(d, 15);
  const Ints column = hn::ShiftRight<4>(left) * hn::Set(d, static_cast<std::int32_t>(canvas.bit_pitch));
  const auto* deep = reinterpret_cast<const std::int32_t*>(canvas.deep.data());
  const Ints covered = hn::GatherIndex(d, deep, column + top) & hn::GatherIndex(d, deep, column + lower);
  const Ints needed = ((hn::Set(d, 2) << (breadth & fifteen)) - hn::Set(d, 1)) << (left & fifteen);
  const Ints too_large = (fifteen - breadth) | (hn::Set(d, Canvas::deep_rows) + top - lower);
  return (hn::AndNot(covered, needed) | hn::BroadcastSignBit(too_large)) == hn::Zero(d);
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
