// Anti-aliased strokes. A stroke is the line between two neighbouring points of a path. It steps along its long axis,
// and at each step blends three pixels across that axis (docs/formats.md has the arithmetic).
//
// The work has three stages. queue_strokes() drops the strokes that cannot show, and packs the others into a queue.
// set_up_strokes() works out slopes and weights for a whole vector of them at once. blend_stroke() then draws them one
// by one, in their order, because blends do not commute. All strokes in the queue have one colour.
#if defined(RASTERFEED_STROKES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RASTERFEED_STROKES_INL
#undef RASTERFEED_STROKES_INL
#else
#define RASTERFEED_STROKES_INL
#endif

#include <hwy/highway.h>

#include "common/raster/clip.h"
#include "common/raster/stroke_tables.h"
#include "producer/cpu/canvas.h"
#include "producer/cpu/edges-inl.h"
#include "producer/cpu/fills-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {

/// A stroke advances along its long axis u, and touches three pixels across, along v.
struct StrokeBatch {
  using Values = std::array<std::int32_t, EdgeQueue::capacity>;
  alignas(32) Values first_line;  ///< The offset in pixels of the first step's pixel at v = -1.
  alignas(32) Values first_v, slope;
  alignas(32) Values span;  ///< Steps, less two.
  // Each weight is times 128, in both halves of its word.
  alignas(32) Values first_weight, second_weight, middle_weight, penultimate_weight, last_weight;
  std::uint64_t along_x;
};

/// For each 32nd of a pixel, the falloff times 256 of the four bytes of four pixels; the last pixel is left as it is.
alignas(32) inline constexpr auto falloff_lanes = [] {
  std::array<std::array<std::uint16_t, 16>, 32> table{};
  for (int fraction = 0; fraction < 32; ++fraction) {
    for (int lane = 0; lane < 12; ++lane) table[fraction][lane] = falloff_at(lane / 4 - 1, fraction) << 8;
  }
  return table;
}();

/// The gains less one, so that 256 fits a byte.
alignas(16) inline constexpr auto gain_bytes = [] {
  std::array<std::uint8_t, 32> table{};
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = stroke_gain[i] - 1;
  return table;
}();

HWY_INLINE Ints gain_of(Ints slope) {
  const IntTag d;
  const hn::Repartition<std::uint8_t, IntTag> d8;
  const Ints steepness = hn::ShiftRight<11>(slope ^ hn::BroadcastSignBit(slope));
  const auto look_up = [&](int half) HWY_ATTR {
    return hn::TableLookupBytes(hn::LoadDup128(d8, gain_bytes.data() + 16 * half), steepness & hn::Set(d, 15));
  };
  const Ints gain = hn::IfThenElse(steepness < hn::Set(d, 16), look_up(0), look_up(1));
  return (hn::IfThenElse(steepness < hn::Set(d, 32), gain, hn::Set(d, 255)) & hn::Set(d, 255)) + hn::Set(d, 1);
}

/// trunc(rise * 65536 / run), for |rise| <= run. A float is off by at most one, which the remainder shows even though
/// its products wrap.
HWY_INLINE Ints slope_of(Ints rise, Ints run) {
  const IntTag d;
  const hn::Rebind<float, IntTag> df;
  const Ints size = hn::Abs(rise);
  Ints slope = hn::ConvertTo(d, hn::ConvertTo(df, size) * hn::Set(df, 65536.0F) / hn::ConvertTo(df, run));
  const Ints rest = hn::ShiftLeft<16>(size) - slope * run;
  slope = slope + hn::BroadcastSignBit(rest) - hn::BroadcastSignBit(run - hn::Set(d, 1) - rest);
  const Ints sign = hn::BroadcastSignBit(rise);
  return (slope ^ sign) - sign;
}

/// Takes the edges from subpixels to 16.16 within the image. Returns the bits of those, among `wanted`, that remain.
HWY_INLINE unsigned clip_edges(Edges& edges, unsigned wanted, const Canvas& canvas) {
  const IntTag d;
  const Ints right = hn::Set(d, (canvas.width << subpixel_bits) - 1);
  const Ints bottom = hn::Set(d, (canvas.height << subpixel_bits) - 1);
  const Ints beyond = edges.x0 | edges.y0 | edges.x1 | edges.y1 | (right - hn::Max(edges.x0, edges.x1)) |
                      (bottom - hn::Max(edges.y0, edges.y1));
  const unsigned crossing = wanted & bits_of(beyond < hn::Zero(d));
  const Edges whole = edges;
  edges = {hn::ShiftLeft<to_fixed>(whole.x0), hn::ShiftLeft<to_fixed>(whole.y0), hn::ShiftLeft<to_fixed>(whole.x1),
           hn::ShiftLeft<to_fixed>(whole.y1)};
  if (HWY_LIKELY(crossing == 0)) return wanted;

  const EdgeLanes from(whole);
  EdgeLanes to(edges);
  for (unsigned rest = crossing; rest != 0; rest &= rest - 1) {
    const int i = std::countr_zero(rest);
    FixedPoint p = {std::int64_t{from.x0[i]} << to_fixed, std::int64_t{from.y0[i]} << to_fixed};
    FixedPoint q = {std::int64_t{from.x1[i]} << to_fixed, std::int64_t{from.y1[i]} << to_fixed};
    if (!clip_stroke(p, q, canvas.width, canvas.height)) wanted &= ~(1U << i);
    to.x0[i] = static_cast<std::int32_t>(p.x);
    to.y0[i] = static_cast<std::int32_t>(p.y);
    to.x1[i] = static_cast<std::int32_t>(q.x);
    to.y1[i] = static_cast<std::int32_t>(q.y);
  }
  edges = to.load();
  return wanted;
}

HWY_INLINE void set_up_strokes(const Edges& edges, std::int32_t pitch, StrokeBatch& batch, std::size_t at) {
  const IntTag d;
  const auto set = [d](std::int32_t value) HWY_ATTR { return hn::Set(d, value); };
  const auto along_x = hn::Abs(edges.x1 - edges.x0) > hn::Abs(edges.y1 - edges.y0);
  const Ints ua = hn::IfThenElse(along_x, edges.x0, edges.y0);
  const Ints ub = hn::IfThenElse(along_x, edges.x1, edges.y1);
  const Ints va = hn::IfThenElse(along_x, edges.y0, edges.x0);
  const Ints vb = hn::IfThenElse(along_x, edges.y1, edges.x1);
  const Ints u0 = hn::Min(ua, ub);
  const Ints u1 = hn::Max(ua, ub);
  const Ints v0 = hn::IfThenElse(ub < ua, vb, va);
  const Ints slope = slope_of((va ^ vb ^ v0) - v0, (u1 - u0) | set(1));
  // The product of the slope and u0's fraction needs 33 bits, so it is taken a byte at a time.
  const Ints down = hn::Neg(slope);
  const Ints back =
      hn::ShiftRight<8>(down * (hn::ShiftRight<8>(u0) & set(255)) + hn::ShiftRight<8>(down * (u0 & set(255))));
  const Ints span = hn::ShiftRight<16>(u1) - hn::ShiftRight<16>(u0);
  batch.along_x |= std::uint64_t{bits_of(along_x)} << at;
  const Ints first_u = hn::ShiftRight<16>(u0);
  hn::Store(hn::IfThenElse(along_x, first_u * set(pitch) - set(1), first_u - set(pitch)), d, &batch.first_line[at]);
  hn::Store(v0 + back + set(32768), d, &batch.first_v[at]);
  hn::Store(slope, d, &batch.slope[at]);
  hn::Store(span, d, &batch.span[at]);

  const hn::Repartition<std::uint16_t, IntTag> d16;
  const Ints gain = gain_of(slope);
  const auto store_weight = [&](Ints weight, StrokeBatch::Values& to) HWY_ATTR {
    hn::Store(hn::ShiftLeft<7>(weight) | hn::ShiftLeft<23>(weight), d, &to[at]);
  };
  const auto gained = [&](Ints weight) HWY_ATTR {
    return hn::BitCast(d, hn::ShiftRight<8>(hn::BitCast(d16, weight) * hn::BitCast(d16, gain)));
  };
  const Ints f0 = hn::ShiftRight<9>(u0) & set(120);
  const Ints f1 = hn::ShiftRight<9>(u1) & set(120);
  const Ints within_a_pixel = f1 - f0 + set(4);
  const Ints second = hn::IfThenElse(span == set(1), within_a_pixel + set(128), set(252) - f0);
  store_weight(gained(hn::IfThenElse(span == set(0), within_a_pixel, set(124) - f0)), batch.first_weight);
  store_weight(gained(hn::IfThenElse(span == set(0), within_a_pixel, second)), batch.second_weight);
  store_weight(gain, batch.middle_weight);
  store_weight(gained(f1 + set(132)), batch.penultimate_weight);
  store_weight(gained(f1 + set(4)), batch.last_weight);
}

using PixelTag = hn::Full128<std::uint32_t>;
using Pixels = hn::Vec<PixelTag>;
using WordTag = hn::CappedTag<std::int16_t, 16>;
using Words = hn::Vec<WordTag>;

/// OpenCV's step `z += ((c - z) * alpha + 127) >> 8`, twice. On z - c it is one rounding multiply.
HWY_INLINE Words blend_words(Words values, Words colour, std::int32_t weight, const std::uint16_t* falloff) {
  const WordTag d;
  const hn::RebindToUnsigned<WordTag> du;
  const auto weights = hn::BitCast(du, hn::Set(hn::Repartition<std::int32_t, WordTag>(), weight));
  const Words alpha = hn::BitCast(d, hn::MulHigh(weights, hn::Load(du, falloff))) & hn::Set(d, 0x7f80);
  Words rest = values - colour;
  rest -= hn::MulFixedPoint15(rest, alpha);
  rest -= hn::MulFixedPoint15(rest, alpha);
  return rest + colour;
}

HWY_INLINE Pixels blend(Pixels pixels, Words colour, std::int32_t weight, std::int64_t v) {
  const WordTag d;
  const hn::Rebind<std::uint8_t, WordTag> narrow;
  const auto bytes = hn::BitCast(hn::Full128<std::uint8_t>(), pixels);
  const std::uint16_t* falloff = reinterpret_cast<const std::uint16_t*>(
      reinterpret_cast<const char*>(&falloff_lanes) + (std::rotr(static_cast<std::uint32_t>(v), 6) & 31 << 5));
#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 32
  const Words words = blend_words(hn::PromoteTo(d, bytes), colour, weight, falloff);
  // Highway's own narrowing crosses the halves twice, which AMD's processors are slow at.
  return Pixels{_mm_packus_epi16(_mm256_castsi256_si128(words.raw), _mm256_extracti128_si256(words.raw, 1))};
#else
  const Words low = blend_words(hn::PromoteTo(d, hn::LowerHalf(narrow, bytes)), colour, weight, falloff);
  const Words high = blend_words(hn::PromoteTo(d, hn::UpperHalf(narrow, bytes)), colour, weight, falloff + 8);
  return hn::BitCast(PixelTag(),
                     hn::Combine(hn::Full128<std::uint8_t>(), hn::DemoteTo(narrow, high), hn::DemoteTo(narrow, low)));
#endif
}

template <bool along_x>
HWY_INLINE void blend_stroke(const StrokeBatch& batch, std::size_t i, Words colour, Colour* origin,
                             std::ptrdiff_t pitch) {
  const PixelTag d;
  Colour* line = origin + batch.first_line[i];
  std::int64_t v = batch.first_v[i];
  // Along x, v also carries the column, so that a step is one addition.
  const std::int64_t slope = batch.slope[i] + (along_x ? pitch << 16 : 0);
  const auto step = [&](std::int32_t weight) HWY_ATTR __attribute__((always_inline)) {
    if constexpr (along_x) {
      Colour* at = line + (v >> 16);
      hn::StoreU(blend(hn::LoadU(d, at), colour, weight, v), d, at);
    } else {
      Colour* at = line + (v >> 16) * pitch;
      const Pixels before = hn::InsertLane(hn::InsertLane(hn::Set(d, at[0]), 1, at[pitch]), 2, at[2 * pitch]);
      const Pixels after = blend(before, colour, weight, v);
      at[0] = hn::GetLane(after);
      at[pitch] = hn::ExtractLane(after, 1);
      at[2 * pitch] = hn::ExtractLane(after, 2);
    }
    line += along_x ? 0 : 1;
    v += slope;
  };
  const std::int32_t span = batch.span[i];
  step(batch.first_weight[i]);
  step(batch.second_weight[i]);
  if (span == 0) return;
  if (span > 1) {
    for (std::int32_t left = span - 2; left > 0; --left) step(batch.middle_weight[i]);
    step(batch.penultimate_weight[i]);
  }
  step(batch.last_weight[i]);
}

/// Empties the queue.
HWY_NOINLINE inline void draw_strokes(Canvas& canvas, EdgeQueue& queue, Colour paint) {
  const WordTag d;
  const hn::Repartition<std::uint64_t, WordTag> d64;
  const std::uint64_t c = paint;
  const Words colour = hn::BitCast(d, hn::Set(d64, (c & 0xff) | (c & 0xff00) << 8 | (c & 0xff0000) << 16));
  Colour* const origin = canvas.at(0, 0);
  const std::ptrdiff_t pitch = canvas.pitch;
  const std::size_t count = std::exchange(queue.count, 0);
  StrokeBatch batch;
  batch.along_x = 0;
  std::uint64_t visible = 0;
  for (std::size_t at = 0; at < count; at += edge_lanes) {
    Edges edges = queue.load(at);
    visible |= std::uint64_t{clip_edges(edges, (1U << std::min(count - at, edge_lanes)) - 1, canvas)} << at;
    set_up_strokes(edges, static_cast<std::int32_t>(pitch), batch, at);
  }
  const bool is_large = canvas.is_large();
  for (; visible != 0; visible &= visible - 1) {
    const std::size_t i = hwy::Num0BitsBelowLS1Bit_Nonzero64(visible);
    // Each step along x has its own cache line, so the next stroke's lines are prefetched while this one is blended.
    if (const std::size_t next = i + 1; is_large && ((visible & batch.along_x) >> 1 >> i & 1) != 0) {
      const Colour* pixel = origin + batch.first_line[next] + (batch.first_v[next] >> 16);
      for (int step = 0; step < 8; ++step) __builtin_prefetch(pixel + step * pitch, 1);
    }
    if ((batch.along_x >> i & 1) != 0) {
      blend_stroke<true>(batch, i, colour, origin, pitch);
    } else {
      blend_stroke<false>(batch, i, colour, origin, pitch);
    }
  }
}

/// Queues a path's strokes that may show. Any strokes already queued must have the same colour.
HWY_INLINE void queue_strokes(Canvas& canvas, const DrawList& list, const Path& path, bool skip_buried,
                              EdgeQueue& queue) {
  const IntTag d;
  const Ints right = hn::Set(d, (canvas.width << subpixel_bits) - 1);
  const Ints bottom = hn::Set(d, (canvas.height << subpixel_bits) - 1);
  const std::size_t count = path.points - 1;
  for (std::size_t first = 0; first < count; first += edge_lanes) {
    const Edges edges = load_edges(list, path, first);
    const Ints beyond = (edges.x0 & edges.x1) | (edges.y0 & edges.y1) | (right - hn::Min(edges.x0, edges.x1)) |
                        (bottom - hn::Min(edges.y0, edges.y1));
    const auto wanted = hn::AndNot(beyond < hn::Zero(d), hn::FirstN(d, count - first));
    queue.push(edges, skip_buried ? hn::AndNot(buried_edges(edges, canvas), wanted) : wanted);
    if (queue.is_full()) draw_strokes(canvas, queue, path.colour);
  }
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
