#include "consumer/assemble/host/expand.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "consumer/assemble/host/expand.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace rasterfeed::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Writes an image front to back, bypassing the caches. A line that is written in parts must first be read from memory,
/// so the end of one run waits here for the start of the next.
template <typename T>
class LineStream {
 public:
  explicit LineStream(T* to) : to_(to) {}
  LineStream(const LineStream&) = delete;
  ~LineStream() { std::copy_n(waiting_, waiting_count_, to_); }

  /// `count` values: those at `from`, or `*from` again and again.
  template <bool repeat>
  HWY_INLINE void write(const T* from, std::size_t count) {
    const auto take = [&](std::size_t some, T* place) HWY_ATTR {
      repeat ? std::fill_n(place, some, *from) : std::copy_n(from, some, place);
      from += repeat ? 0 : some;
      count -= some;
    };
    if (const std::size_t into_line = reinterpret_cast<std::uintptr_t>(to_) / sizeof(T) % line; into_line != 0) {
      const std::size_t head = std::min(count, line - into_line);
      take(head, std::exchange(to_, to_ + head));
    } else if (waiting_count_ > 0) {
      const std::size_t missing = std::min(count, line - waiting_count_);
      take(missing, waiting_ + waiting_count_);
      if ((waiting_count_ += missing) < line) return;
      stream<false>(waiting_, line);
    }
    const std::size_t body = count / line * line;
    stream<repeat>(from, body);
    from += repeat ? 0 : body;
    waiting_count_ = count - body;
    if (waiting_count_ > 0) take(waiting_count_, waiting_);
  }

 private:
  static constexpr std::size_t line = 64 / sizeof(T);

  template <bool repeat>
  HWY_INLINE void stream(const T* from, std::size_t count) {
    const hn::ScalableTag<T> d;
    const auto value = repeat ? hn::Set(d, *from) : hn::Zero(d);
    T* const to = std::exchange(to_, to_ + count);
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < count; i += hn::Lanes(d))
      hn::Stream(repeat ? value : hn::LoadU(d, from + i), d, to + i);
  }

  T* to_;
  T waiting_[line] = {};
  std::size_t waiting_count_ = 0;
};

/// Builds the image a band at a time: eight rows, in a buffer that stays in the cache.
template <typename T>
class Expander {
 public:
  Expander(const Expansion& expansion, const std::byte* slot, const BlockEntry* directory)
      : values_(expansion.values),
        image_(expansion.image),
        tiles_(reinterpret_cast<const std::uint8_t*>(slot)),
        across_(blocks_in(image_.width)),
        blocks_(across_ * blocks_in(image_.height)),
        directory_(directory + expansion.first_channel * blocks_) {}

  void planar(LineStream<T>& out) const {
    const std::size_t width = image_.width;
    T* const band = scratch(tile_side * width);
    for (int channel = 0; channel < image_.channels; ++channel) {
      const T background = background_of(channel);
      std::size_t blank = 0;
      for (int y = 0; y < image_.height; y += tile_side) {
        const std::size_t count = rows_at(y) * width;
        if (is_blank(channel, y)) {
          blank += count;
          continue;
        }
        out.template write<true>(&background, std::exchange(blank, 0));
        const hn::ScalableTag<T> d;
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(hn::Set(d, background), d, band + i);
        place_tiles<true>(channel, y, band, 1);
        out.template write<false>(band, count);
      }
      out.template write<true>(&background, blank);
    }
  }

  void interleaved(LineStream<T>& out) const {
    const std::size_t channels = image_.channels;
    const std::size_t row = image_.width * channels;
    T* const blank_row = scratch((tile_side + 1) * row);
    T* const band = blank_row + row;
    for (std::size_t channel = 0; channel < channels; ++channel) blank_row[channel] = background_of(channel);
    for (std::size_t done = channels; done < row; done *= 2)
      std::copy_n(blank_row, std::min(done, row - done), blank_row + done);
    for (int y = 0; y < image_.height; y += tile_side) {
      for (int i = 0; i < rows_at(y); ++i) std::copy_n(blank_row, row, band + i * row);
      for (int channel = 0; channel < image_.channels; ++channel)
        place_tiles<false>(channel, y, band + channel, channels);
      out.template write<false>(band, rows_at(y) * row);
    }
  }

 private:
  static T* scratch(std::size_t count) {
    static thread_local std::vector<T> values;
    values.resize(std::max(values.size(), count + HWY_MAX_BYTES));
    return values.data();
  }

  int rows_at(int y) const { return std::min(tile_side, image_.height - y); }
  T background_of(std::size_t channel) const { return values_[directory_[channel * blocks_].background & 0xff]; }
  const BlockEntry* entries_at(int channel, int y) const {
    return directory_ + channel * blocks_ + y / block_side * across_;
  }
  static int first_bit_at(int y) { return y % block_side / tile_side * tiles_across; }

  bool is_blank(int channel, int y) const {
    unsigned present = 0;
    for (int block = 0; block < across_; ++block) present |= entries_at(channel, y)[block].present;
    return (present >> first_bit_at(y) & 0xf) == 0;
  }

  template <bool dense>
  HWY_INLINE void place_tiles(int channel, int y, T* band, std::size_t stride) const {
    const int first_bit = first_bit_at(y);
    const int rows = rows_at(y);
    const std::size_t pitch = image_.width * stride;
    for (int block = 0; block < across_; ++block) {
      const BlockEntry entry = entries_at(channel, y)[block];
      const std::size_t skipped = hwy::PopCount(entry.present & ((1U << first_bit) - 1));
      const std::uint8_t* tile = tiles_ + (entry.first_tile + skipped) * tile_bytes;
      for (unsigned rest = entry.present >> first_bit & 0xf; rest != 0; rest &= rest - 1, tile += tile_bytes) {
        const int x = block * block_side + std::countr_zero(rest) * tile_side;
        if (rows == tile_side && x + tile_side <= image_.width) {
          place_tile<dense>(tile, tile_side, tile_side, band + x * stride, stride, pitch);
        } else {
          place_tile<dense>(tile, rows, std::min(tile_side, image_.width - x), band + x * stride, stride, pitch);
        }
      }
    }
  }

  template <bool dense>
  HWY_INLINE void place_tile(const std::uint8_t* HWY_RESTRICT tile, int rows, int columns, T* HWY_RESTRICT to,
                             std::size_t stride, std::size_t pitch) const {
    for (int y = 0; y < rows; ++y, tile += tile_side, to += pitch) {
      if constexpr (dense && sizeof(T) == 1) {
        std::memcpy(to, tile, columns);
      } else {
        HWY_UNROLL(8)
        for (int x = 0; x < columns; ++x) to[dense ? x : x * stride] = sizeof(T) == 1 ? tile[x] : values_[tile[x]];
      }
    }
  }

  const std::array<std::uint32_t, 256>& values_;
  ImageShape image_;
  const std::uint8_t* tiles_;
  int across_;
  std::size_t blocks_;
  const BlockEntry* directory_;
};

template <typename T>
void expand_as(const Expansion& expansion, const std::byte* slot, const BlockEntry* directory, void* image) {
  const Expander<T> expander(expansion, slot, directory);
  LineStream<T> out(static_cast<T*>(image));
  expansion.channels_last ? expander.interleaved(out) : expander.planar(out);
}

void expand(const Expansion& expansion, const std::byte* slot, const BlockEntry* directory, void* image) {
  if (expansion.value_bytes == 1) expand_as<std::uint8_t>(expansion, slot, directory, image);
  if (expansion.value_bytes == 2) expand_as<std::uint16_t>(expansion, slot, directory, image);
  if (expansion.value_bytes == 4) expand_as<std::uint32_t>(expansion, slot, directory, image);
  hwy::FlushStream();
}

}  // namespace rasterfeed::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rasterfeed {

HWY_EXPORT(expand);

void expand_on_host(const Expansion& expansion, const std::byte* slot, const BlockEntry* directory, void* image) {
  HWY_DYNAMIC_DISPATCH(expand)(expansion, slot, directory, image);
}

}  // namespace rasterfeed
#endif
