// From the canvas to tiles.
#if defined(RASTERFEED_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RASTERFEED_PACK_INL
#undef RASTERFEED_PACK_INL
#else
#define RASTERFEED_PACK_INL
#endif

#include <hwy/highway.h>

#include <cstring>

#include "producer/cpu/canvas.h"
#include "producer/cpu/edges-inl.h"
#include "producer/cpu/painter.h"

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {

using ByteTag = hn::Full128<std::uint8_t>;
using Bytes = hn::Vec<ByteTag>;

/// Interleaves the lanes of type T of `a` and `b`.
template <typename T>
HWY_INLINE void weave(Bytes a, Bytes b, Bytes& low, Bytes& high) {
  const hn::Full128<T> d;
  low = hn::BitCast(ByteTag(), hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b)));
  high = hn::BitCast(ByteTag(), hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b)));
}

/// Turns four rows of a tile from columns of whole pixels into two vectors for each channel.
HWY_INLINE void take_half_tile(Colour* pixels, std::ptrdiff_t pitch, Bytes background, Bytes (&planes)[4][2]) {
  const ByteTag d;
  Bytes quads[2][4];  // Four columns of one row, channel by channel.
  for (int side = 0; side < 2; ++side) {
    Bytes columns[4];
    for (int x = 0; x < 4; ++x) {
      auto* column = reinterpret_cast<std::uint8_t*>(pixels + (4 * side + x) * pitch);
      columns[x] = hn::LoadU(d, column);
      hn::StoreU(background, d, column);
    }
    Bytes pairs[4];
    weave<std::uint8_t>(columns[0], columns[1], pairs[0], pairs[1]);
    weave<std::uint8_t>(columns[2], columns[3], pairs[2], pairs[3]);
    weave<std::uint16_t>(pairs[0], pairs[2], quads[side][0], quads[side][1]);
    weave<std::uint16_t>(pairs[1], pairs[3], quads[side][2], quads[side][3]);
  }
  for (int pair = 0; pair < 2; ++pair) {
    Bytes rows[2][2];
    for (int y = 0; y < 2; ++y)
      weave<std::uint32_t>(quads[0][2 * pair + y], quads[1][2 * pair + y], rows[y][0], rows[y][1]);
    weave<std::uint64_t>(rows[0][0], rows[1][0], planes[0][pair], planes[1][pair]);
    weave<std::uint64_t>(rows[0][1], rows[1][1], planes[2][pair], planes[3][pair]);
  }
}

HWY_INLINE bool is_background(const Colour* pixels, std::ptrdiff_t pitch, Colour background) {
  const hn::RebindToUnsigned<IntTag> d;
  auto difference = hn::Zero(d);
  for (int x = 0; x < tile_side; ++x) {
    for (std::size_t y = 0; y < tile_side; y += edge_lanes) {
      difference |= hn::LoadU(d, pixels + x * pitch + y) ^ hn::Set(d, background);
    }
  }
  return hn::AllTrue(d, difference == hn::Zero(d));
}

template <int channels>
HWY_INLINE void pack_block(Canvas& canvas, int block, unsigned touched, BlockEntry* directory, TileWriter& writer) {
  const ByteTag d;
  const Colour background = canvas.background;
  const std::ptrdiff_t pitch = canvas.pitch;
  Colour* const corner =
      canvas.at(block % canvas.block_columns * block_side, block / canvas.block_columns * block_side);
  alignas(64) std::uint8_t tiles[channels][tiles_across * tiles_across][tile_bytes];
  unsigned present[channels] = {};
  int count[channels] = {};
  for (; touched != 0; touched &= touched - 1) {
    const int tile = std::countr_zero(touched);
    Colour* pixels = corner + (tile % tiles_across * pitch + tile / tiles_across) * tile_side;
    if (is_background(pixels, pitch, background)) continue;
    Bytes halves[2][4][2];
    for (int half = 0; half < 2; ++half) {
      take_half_tile(pixels + 4 * half, pitch, hn::BitCast(d, hn::Set(hn::Full128<Colour>(), background)),
                     halves[half]);
    }
    for (int channel = 0; channel < channels; ++channel) {
      Bytes difference = hn::Zero(d);
      for (int part = 0; part < 4; ++part) {
        const Bytes values = halves[part / 2][channel][part % 2];
        hn::Store(values, d, tiles[channel][count[channel]] + 16 * part);
        difference |= values ^ hn::Set(d, static_cast<std::uint8_t>(background >> (8 * channel)));
      }
      const unsigned differs = channels == 1 || !hn::AllTrue(d, difference == hn::Zero(d));
      present[channel] |= differs << tile;
      count[channel] += differs;
    }
  }
  for (int channel = 0; channel < channels; ++channel) {
    BlockEntry& entry = directory[channel * canvas.touched.size() + block];
    entry.present = present[channel];
    entry.first_tile = writer.append(tiles[channel], count[channel]);
  }
}

/// `directory` is that of the layer's first channel.
template <int channels>
void pack_layer(Canvas& canvas, BlockEntry* directory, TileWriter& writer) {
  const auto blocks = static_cast<int>(canvas.touched.size());
  for (int channel = 0; channel < channels; ++channel) {
    const auto background = static_cast<std::uint16_t>(canvas.background >> (8 * channel) & 0xff);
    std::fill_n(directory + channel * blocks, blocks, BlockEntry{0, 0, background});
  }
  for (int block = 0; block < blocks; ++block) {
    if (canvas.touched[block] == 0) continue;
    pack_block<channels>(canvas, block, std::exchange(canvas.touched[block], 0), directory, writer);
  }
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
