#pragma once

#include <cmath>

#include "tests/support/streams.h"

namespace rasterfeed::test {

using Spot = std::array<double, 2>;

/// One row of a batch on the CPU, with a uint8 image.
struct Sample {
  template <typename T>
  const T* values(const char* key) const {
    return static_cast<const T*>(batch[key].data) + row * batch[key].strides[0];
  }
  Spot pair(const char* key, int step) const {
    return {values<float>(key)[2 * step], values<float>(key)[2 * step + 1]};
  }
  Spot through(const char* matrix, Spot point) const {
    const auto* m = values<double>(matrix);
    return {m[0] * point[0] + m[1] * point[1] + m[2], m[3] * point[0] + m[4] * point[1] + m[5]};
  }

  /// -1 off the image.
  int pixel(int channel, Spot at) const {
    const Array& image = batch["image"];
    const long x = std::lround(at[0]);
    const long y = std::lround(at[1]);
    if (x < 0 || y < 0 || x >= image.shape[3] || y >= image.shape[2]) return -1;
    return values<std::uint8_t>("image")[channel * image.strides[1] + y * image.strides[2] + x];
  }
  int pixel_in_world(int channel, Spot at) const { return pixel(channel, through("raster_from_world", at)); }
  std::string channels(int first, int count = 1) const {
    const std::size_t plane = batch["image"].strides[1];
    return {reinterpret_cast<const char*>(values<std::uint8_t>("image")) + first * plane, count * plane};
  }
  bool is_blank(int channel) const { return channels(channel).find_first_not_of('\0') == std::string::npos; }

  const Batch& batch;
  std::int64_t row;
};

/// The first sample, this many times over, each with its own draws.
inline Batch augmented_copies(const Dataset& dataset, int count, const Augmentation& augment) {
  const LoaderOptions options{
      .batch_size = count, .image_dtype = DType::uint8, .renderers = {Renderer::cpu, 1}, .augment = augment};
  return Loader(dataset.subset(std::vector<std::int64_t>(count, 0)), options).epoch().next().value();
}

}  // namespace rasterfeed::test
