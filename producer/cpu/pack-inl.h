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

using ColumnTag = hn::RebindToUnsigned<IntTag>;
using Column = hn::Vec<ColumnTag>;

/// From four columns of whole pixels to, for each channel, each row's four bytes.
template <int channels>
HWY_INLINE void join_columns(const Column* columns, Column (&rows)[channels]) {
  if constexpr (channels == 1) {
    rows[0] = columns[0] | hn::ShiftLeft<8>(columns[1]) | hn::ShiftLeft<16>(columns[2]) | hn::ShiftLeft<24>(columns[3]);
  } else {
    const Column even = hn::Set(ColumnTag(), 0x00ff00ff);
    const Column low = hn::Set(ColumnTag(), 0xffff);
    Column red_blue[2], green[2];
    for (int pair = 0; pair < 2; ++pair) {
      const Column left = columns[2 * pair];
      const Column right = columns[2 * pair + 1];
      red_blue[pair] = (left & even) | hn::ShiftLeft<8>(right & even);
      green[pair] = hn::ShiftRight<8>(hn::AndNot(even, left)) | hn::AndNot(even, right);
    }
    rows[0] = (red_blue[0] & low) | hn::ShiftLeft<16>(red_blue[1]);
    rows[1] = green[0] | hn::ShiftLeft<16>(green[1]);
    rows[2] = hn::ShiftRight<16>(red_blue[0]) | hn::AndNot(low, red_blue[1]);
  }
}

/// For each row, ones in the byte of each of the four low bits that is set.
HWY_INLINE Column bytes_of_bits(Column bits) {
  alignas(16) static constexpr std::uint8_t low_byte[16] = {0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12};
  const hn::Repartition<std::uint8_t, ColumnTag> d8;
  const auto spread = hn::TableLookupBytes(hn::BitCast(d8, bits), hn::LoadDup128(d8, low_byte));
  return hn::BitCast(ColumnTag(),
                     hn::VecFromMask(d8, hn::TestBit(spread, hn::BitCast(d8, hn::Set(ColumnTag(), 0x08040201)))));
}

/// No branch asks whether a tile is present: that is too random to predict.
template <int channels>
HWY_INLINE void pack_block(Canvas& canvas, int block_x, int block_y, Colour cover_colour, BlockEntry* entry,
                           TileWriter& writer) {
  const ColumnTag d;
  const Colour background = canvas.background;
  const std::ptrdiff_t pitch = canvas.pitch;
  Colour* const corner = canvas.at(block_x * block_side, block_y * block_side);
  std::uint32_t* const cover = canvas.cover.data() + block_x * canvas.bit_pitch + block_y * block_side;
  alignas(64) std::uint32_t tiles[channels][tiles_across * tiles_across][tile_bytes / 4];
  unsigned present[channels] = {};
  std::size_t count[channels] = {};
  for (unsigned rest = std::exchange(canvas.touched[block_y * canvas.block_columns + block_x], 0); rest != 0;
       rest &= rest - 1) {
    const unsigned tile = std::countr_zero(rest);
    const unsigned x = tile % tiles_across * tile_side;
    const unsigned top = tile / tiles_across * tile_side;
    Column difference[channels];
    for (Column& value : difference) value = hn::Zero(d);
    for (std::size_t y = 0; y < tile_side; y += edge_lanes) {
      Column columns[tile_side], left[channels], right[channels];
      for (int i = 0; i < tile_side; ++i) {
        Colour* pixels = corner + (x + i) * pitch + top + y;
        columns[i] = hn::LoadU(d, pixels);
        hn::StoreU(hn::Set(d, background), d, pixels);
      }
      join_columns<channels>(columns, left);
      join_columns<channels>(columns + 4, right);
      if constexpr (channels == 1) {
        const Column bits = hn::ShiftRightSame(hn::LoadU(d, cover + top + y), static_cast<int>(x));
        const Column paint = hn::Set(d, cover_colour * 0x01010101);
        left[0] = hn::IfVecThenElse(bytes_of_bits(bits), paint, left[0]);
        right[0] = hn::IfVecThenElse(bytes_of_bits(hn::ShiftRight<4>(bits)), paint, right[0]);
      }
      for (int channel = 0; channel < channels; ++channel) {
        const Column plain = hn::Set(d, (background >> (8 * channel) & 0xff) * 0x01010101);
        hn::StoreInterleaved2(left[channel], right[channel], d, tiles[channel][count[channel]] + 2 * y);
        difference[channel] |= (left[channel] ^ plain) | (right[channel] ^ plain);
      }
    }
    for (int channel = 0; channel < channels; ++channel) {
      const unsigned differs = hn::AllTrue(d, difference[channel] == hn::Zero(d)) ? 0 : 1;
      present[channel] |= differs << tile;
      count[channel] += differs;
    }
  }
  if constexpr (channels == 1) std::fill_n(cover, block_side, 0);
  for (int channel = 0; channel < channels; ++channel, entry += canvas.touched.size()) {
    entry->present = present[channel];
    entry->first_tile = writer.append(tiles[channel], count[channel]);
  }
}

/// `directory` is that of the layer's first channel. A layer of one channel takes its cover along, in `cover_colour`.
template <int channels>
void pack_layer(Canvas& canvas, Colour cover_colour, BlockEntry* directory, TileWriter& writer) {
  const auto blocks = static_cast<int>(canvas.touched.size());
  for (int channel = 0; channel < channels; ++channel) {
    const auto background = static_cast<std::uint16_t>(canvas.background >> (8 * channel) & 0xff);
    std::fill_n(directory + channel * blocks, blocks, BlockEntry{0, 0, background});
  }
  for (int y = 0, block = 0; y < canvas.block_rows; ++y) {
    for (int x = 0; x < canvas.block_columns; ++x, ++block) {
      if (canvas.is_large() && x + 1 < canvas.block_columns) canvas.prefetch_block(x + 1, y);
      if (canvas.touched[block] != 0) pack_block<channels>(canvas, x, y, cover_colour, directory + block, writer);
    }
  }
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
