// A path's edges, a vector's worth at a time.
#if defined(RASTERFEED_EDGES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RASTERFEED_EDGES_INL
#undef RASTERFEED_EDGES_INL
#else
#define RASTERFEED_EDGES_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>

#include "producer/draw_list/draw_list.h"

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Paths are short, so wider vectors would run half empty.
using IntTag = hn::CappedTag<std::int32_t, 8>;
using Ints = hn::Vec<IntTag>;
inline constexpr std::size_t edge_lanes = hn::MaxLanes(IntTag());

inline constexpr int to_fixed = 16 - subpixel_bits;

struct Edges {
  Ints x0, y0, x1, y1;
};

/// Edges in memory, for the steps that take one edge at a time.
struct EdgeLanes {
  HWY_INLINE explicit EdgeLanes(const Edges& edges) {
    hn::Store(edges.x0, IntTag(), x0);
    hn::Store(edges.y0, IntTag(), y0);
    hn::Store(edges.x1, IntTag(), x1);
    hn::Store(edges.y1, IntTag(), y1);
  }
  HWY_INLINE Edges load() const {
    return {hn::Load(IntTag(), x0), hn::Load(IntTag(), y0), hn::Load(IntTag(), x1), hn::Load(IntTag(), y1)};
  }

  alignas(32) std::int32_t x0[edge_lanes], y0[edge_lanes], x1[edge_lanes], y1[edge_lanes];
};

HWY_INLINE unsigned bits_of(hn::Mask<IntTag> mask) {
  std::uint8_t bits[8];
  hn::StoreMaskBits(IntTag(), mask, bits);
  return bits[0];
}

/// For each mask, the numbers of its lanes. Highway's own Compress copies its table on every call under GCC.
inline constexpr auto lanes_of_mask = [] {
  std::array<std::array<std::uint8_t, edge_lanes>, 1 << edge_lanes> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    for (unsigned rest = mask, at = 0; rest != 0; rest &= rest - 1) table[mask][at++] = std::countr_zero(rest);
  }
  return table;
}();

/// Gathers the edges that matter from several vectors or paths, so that the work on them runs on full vectors.
struct EdgeQueue {
  static constexpr std::size_t capacity = 64;

  HWY_INLINE void push(const Edges& edges, hn::Mask<IntTag> wanted) {
    const IntTag d;
    const unsigned bits = bits_of(wanted);
    const auto order = hn::IndicesFromVec(
        d, hn::PromoteTo(d, hn::LoadU(hn::Rebind<std::uint8_t, IntTag>(), lanes_of_mask[bits].data())));
    const std::size_t at = count;
    hn::StoreU(hn::TableLookupLanes(edges.x0, order), d, x0 + at);
    hn::StoreU(hn::TableLookupLanes(edges.y0, order), d, y0 + at);
    hn::StoreU(hn::TableLookupLanes(edges.x1, order), d, x1 + at);
    hn::StoreU(hn::TableLookupLanes(edges.y1, order), d, y1 + at);
    count = at + hwy::PopCount(bits);
  }
  bool is_full() const { return count > capacity - edge_lanes; }
  HWY_INLINE Edges load(std::size_t at) const {
    return {hn::Load(IntTag(), x0 + at), hn::Load(IntTag(), y0 + at), hn::Load(IntTag(), x1 + at),
            hn::Load(IntTag(), y1 + at)};
  }

  alignas(32) std::int32_t x0[capacity] = {}, y0[capacity] = {}, x1[capacity] = {}, y1[capacity] = {};
  std::size_t count = 0;
};

/// In subpixels. A fill's points are rounded to whole rows.
HWY_INLINE Edges load_edges(const DrawList& list, const Path& path, std::size_t first) {
  const IntTag d;
  const std::int32_t* x = list.x() + path.first_point + first;
  const std::int32_t* y = list.y() + path.first_point + first;
  const Ints half = hn::Set(d, path.fill != 0 ? 1 << (subpixel_bits - 1) : 0);
  const Ints kept = hn::Set(d, path.fill != 0 ? -(1 << subpixel_bits) : -1);
  return {hn::LoadU(d, x), (hn::LoadU(d, y) + half) & kept, hn::LoadU(d, x + 1), (hn::LoadU(d, y + 1) + half) & kept};
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
