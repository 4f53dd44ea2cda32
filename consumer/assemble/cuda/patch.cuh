#pragma once

#include "consumer/assemble/cuda/draw.h"
#include "consumer/assemble/cuda/slots.cuh"

namespace rasterfeed::cuda {

/// The 32 x 8 pixels that one warp draws, as bytes in shared memory. They lie in the order of the image's own layout.
struct Patch {
  static constexpr int width = Bands::patch_width;
  static constexpr int height = Bands::patch_height;
  static constexpr int pixels = width * height;
  /// An image with more channels is drawn in several passes, since shared memory would not hold them.
  static constexpr int most_channels = 96;

  __device__ Patch(std::uint8_t* memory, const ImageTarget& image) : bytes(memory) {
    const int across = (image.width + width - 1) / width;
    left = blockIdx.x % across * width;
    top = blockIdx.x / across * height;
    const int passed = blockIdx.z * most_channels;
    first_channel = image.first_channel + passed;
    channels = min(image.channels - passed, most_channels);
    pixel_stride = image.channels_last ? channels : 1;
    channel_stride = image.channels_last ? 1 : pixels;
  }

  __device__ bool holds(int channel) const { return static_cast<unsigned>(channel - first_channel) < channels; }

  /// `pixel` counts through the patch row by row, and `channel` is the picture's.
  __device__ std::uint8_t& at(int pixel, int channel) const {
    return bytes[pixel * pixel_stride + (channel - first_channel) * channel_stride];
  }
  /// The first of this lane's eight neighbouring pixels.
  __device__ std::uint8_t* own_eight(int channel) const { return &at(8 * threadIdx.x, channel); }

  /// Sets those of this lane's eight pixels whose bits are set.
  __device__ void paint(int channel, std::uint32_t bits, int value) const {
    if (!holds(channel)) return;
    std::uint8_t* to = own_eight(channel);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if ((bits >> i & 1) != 0) to[i * pixel_stride] = value;
    }
  }

  /// Gives each channel its background, or the tiles that the producer drew for it.
  __device__ void start(const std::byte* slot, const PackedSample& sample, const ImageTarget& image) const {
    for (int i = threadIdx.x; i < channels * pixels / 16; i += 32) reinterpret_cast<uint4*>(bytes)[i] = {};
    __syncwarp();
    for (std::uint32_t i = 0; i < sample.backgrounds; ++i) {
      const PackedBackground background = in_slot<PackedBackground>(slot, sample.backgrounds_at)[i];
      paint(background.channel, 0xff, background.value);
    }
    const int end = min(int{sample.end_ready_channel}, first_channel + channels);
    for (int channel = max(int{sample.first_ready_channel}, first_channel); channel < end; ++channel) {
      const Tile tile(slot, slot + sample.directory_at, image, channel, left / tile_side + threadIdx.x % 4,
                      top / tile_side);
      const uint2 row = tile.row(threadIdx.x / 4);
      std::uint8_t* to = own_eight(channel);
#pragma unroll
      for (int i = 0; i < 8; ++i) to[i * pixel_stride] = byte_of(row, i);
    }
  }

  std::uint8_t* bytes;
  int left, top;
  int first_channel, channels;
  int pixel_stride, channel_stride;
};

/// Writes a finished patch into the image as values of type T. Each value of the image is written once.
template <typename T>
class PatchWriter {
 public:
  /// `values` is the value table, in shared memory.
  __device__ PatchWriter(const Patch& patch, const ImageTarget& image, const std::uint32_t* values)
      : patch_(patch),
        image_(image),
        values_(values),
        columns_(min(Patch::width, image.width - patch.left)),
        rows_(min(Patch::height, image.height - patch.top)) {}

  __device__ void write(std::size_t row) const {
    const std::size_t plane = std::size_t{1} * image_.width * image_.height;
    const int corner = patch_.top * image_.width + patch_.left;
    T* sample = static_cast<T*>(image_.data) + row * image_.channels * plane;
    const bool aligned = image_.width % 8 == 0 && reinterpret_cast<std::uintptr_t>(image_.data) % 16 == 0;
    const int first_channel = patch_.first_channel - image_.first_channel;
    if (!image_.channels_last) return write_planar(sample + first_channel * plane + corner, plane, aligned);
    T* to = sample + corner * image_.channels + first_channel;
    if (aligned && patch_.channels == image_.channels) return write_whole_rows(to);
    write_interleaved(to);
  }

 private:
  __device__ T value_of(unsigned byte) const { return sizeof(T) == 1 ? byte : values_[byte]; }

  /// The stores are marked as streaming, so that the image does not push the edges out of the cache.
  __device__ void write_eight(const std::uint8_t* from, T* to) const {
    const uint2 bytes = *reinterpret_cast<const uint2*>(from);
    const auto value = [&](int i) {
#if __CUDA_ARCH__ >= 610
      // One instruction picks the byte and makes an offset of it.
      const unsigned offset = __dp4a(i < 4 ? bytes.x : bytes.y, 4U << i % 4 * 8, 0U);
      return *reinterpret_cast<const std::uint32_t*>(reinterpret_cast<const char*>(values_) + offset);
#else
      return values_[byte_of(bytes, i)];
#endif
    };
    if constexpr (sizeof(T) == 1) {
      __stcs(reinterpret_cast<uint2*>(to), bytes);
    } else if constexpr (sizeof(T) == 2) {
      const auto pair = [&](int i) { return __byte_perm(value(i), value(i + 1), 0x5410); };
      __stcs(reinterpret_cast<uint4*>(to), make_uint4(pair(0), pair(2), pair(4), pair(6)));
    } else {
      __stcs(reinterpret_cast<uint4*>(to), make_uint4(value(0), value(1), value(2), value(3)));
      __stcs(reinterpret_cast<uint4*>(to) + 1, make_uint4(value(4), value(5), value(6), value(7)));
    }
  }

  __device__ void write_planar(T* to, std::size_t plane, bool aligned) const {
    const int lane = threadIdx.x;
    if (aligned) {
      if (lane / 4 >= rows_ || lane % 4 * 8 >= columns_) return;
      to += lane / 4 * image_.width + lane % 4 * 8;
      for (int channel = 0; channel < patch_.channels; ++channel) {
        write_eight(patch_.bytes + channel * Patch::pixels + 8 * lane, to + channel * plane);
      }
      return;
    }
    for (int channel = 0; channel < patch_.channels && lane < columns_; ++channel) {
      for (int y = 0; y < rows_; ++y) {
        to[channel * plane + y * image_.width + lane] =
            value_of(patch_.bytes[channel * Patch::pixels + y * Patch::width + lane]);
      }
    }
  }

  /// A row of the patch is one run of the image. Eight lanes share its values out in eights.
  __device__ void write_whole_rows(T* to) const {
    const int eights = columns_ / 8 * patch_.channels;
    for (int y = threadIdx.x / 8; y < rows_; y += 4) {
      const std::uint8_t* from = patch_.bytes + y * Patch::width * patch_.channels;
      T* row = to + y * image_.width * image_.channels;
#pragma unroll 4
      for (int eight = threadIdx.x % 8; eight < eights; eight += 8) write_eight(from + 8 * eight, row + 8 * eight);
    }
  }

  __device__ void write_interleaved(T* to) const {
    const int channels = patch_.channels;
    for (int at = threadIdx.x; at < columns_ * channels; at += 32) {
      T* column = to + at / channels * image_.channels + at % channels;
      for (int y = 0; y < rows_; ++y) {
        column[y * image_.width * image_.channels] = value_of(patch_.bytes[y * Patch::width * channels + at]);
      }
    }
  }

  const Patch& patch_;
  const ImageTarget& image_;
  const std::uint32_t* values_;
  int columns_, rows_;
};

}  // namespace rasterfeed::cuda
