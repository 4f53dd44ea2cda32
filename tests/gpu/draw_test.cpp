// The kernels of the cuda renderer, against the cpu renderer.
#include <numeric>

#include "consumer/assemble/batch_format.h"
#include "consumer/assemble/cuda/drawer.h"
#include "consumer/assemble/cuda/staged_batch.h"
#include "tests/support/gpu.h"
#include "tests/support/random_shapes.h"

namespace rasterfeed::test {
namespace {

/// The planes of `bytes` as the values and in the layout of a batch's image.
Bytes as_values(const Bytes& bytes, ImageShape image, DType dtype, bool channels_last) {
  const auto table = value_table(dtype);
  const std::size_t size = size_of(dtype);
  const std::size_t plane = std::size_t{1} * image.height * image.width;
  Bytes values(bytes.size() * size);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const std::size_t place = channels_last ? i % plane * image.channels + i / plane : i;
    std::memcpy(&values[place * size], &table[bytes[i]], size);
  }
  return values;
}

/// Returns the number of edges.
std::size_t expect_drawn_as_on_cpu(const RandomShapes& shapes, DType dtype, bool channels_last) {
  const RandomShapes::Slot slot = shapes.packed();
  const cuda::Memory copy = upload(slot.bytes.data(), slot.bytes.size());
  cuda::StagedBatch::Part part{
      nullptr,
      {static_cast<const std::byte*>(copy.get()), 0, std::uint32_t(slot.layout.directory_at(slot.samples, 0)), 0},
      {}};
  for (std::size_t i = 0; i < slot.samples; ++i) part.edges.push_back(slot.sample(i).edges);
  cuda::StagedBatch staged;
  staged.add(part);

  const auto table = value_table(dtype);
  const cuda::Memory values = upload(table.data(), sizeof table);
  const std::size_t sample_bytes = shapes.image.values() * size_of(dtype);
  const Bytes poison(slot.samples * sample_bytes, 0xa5);
  const cuda::Memory batch = upload(poison.data(), poison.size());
  const auto [channels, height, width] = shapes.image;
  const cuda::ImageTarget image{
      batch.get(),  static_cast<const std::uint32_t*>(values.get()), channels, height, width, int(size_of(dtype)),
      channels_last};
  cuda::Drawer drawer(shapes.image, {shapes.x(), shapes.y(), {}});
  drawer.draw(staged, image, nullptr);
  for (std::size_t i = 0; i < slot.samples; ++i) {
    const Bytes got = download(static_cast<const std::byte*>(batch.get()) + i * sample_bytes, sample_bytes);
    EXPECT_TRUE(same_image(shapes.image, got, as_values(shapes.wanted(i), shapes.image, dtype, channels_last)))
        << "sample " << i << ", " << size_of(dtype) << " bytes a value, channels last " << channels_last;
  }
  return std::accumulate(part.edges.begin(), part.edges.end(), std::size_t{0});
}

TEST_F(Gpu, KernelsDrawRandomShapesInEveryDtypeAndLayout) {
  for (int seed = 0; seed < 240 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const RandomShapes shapes(seed, RandomShapes::some_image(seed), 4, seed % 3 == 0 ? 150 : 12);
    expect_drawn_as_on_cpu(shapes, image_dtypes[seed % 4], seed / 4 % 2 == 0);
  }
}

TEST_F(Gpu, KernelsTakeSamplesThatTheProducerDrewAmongTheOthers) {
  for (const bool channels_last : {false, true}) {
    expect_drawn_as_on_cpu(RandomShapes(1, {4, 43, 56}, 20, 4, 30'000), DType::float16, channels_last);
  }
}

TEST_F(Gpu, KernelsDrawMoreChannelsThanOnePassHolds) {
  for (const bool channels_last : {false, true}) {
    expect_drawn_as_on_cpu(RandomShapes(2, {300, 21, 40}, 8, 4), DType::bfloat16, channels_last);
    expect_drawn_as_on_cpu(RandomShapes(3, {1024, 9, 37}, 2, 2, 30'000), DType::uint8, channels_last);
  }
}

TEST_F(Gpu, KernelsDrawTheLargestImage) {
  expect_drawn_as_on_cpu(RandomShapes(4, {2, 4096, 4096}, 2, 2000, 3000), DType::uint8, false);
  expect_drawn_as_on_cpu(RandomShapes(5, {3, 1100, 2050}, 2, 1000, 3000), DType::uint8, true);
}

TEST_F(Gpu, KernelsDrawABatchThatOutgrowsOneLaunch) {
  expect_drawn_as_on_cpu(RandomShapes(7, {2, 20, 20}, 300), DType::uint8, true);
  const std::size_t edges = expect_drawn_as_on_cpu(RandomShapes(6, {2, 256, 256}, 150, 3000), DType::uint8, true);
  EXPECT_GT(edges * (sizeof(Stroke) + sizeof(Crossing)), cuda::Drawer::scratch_bytes);
}

}  // namespace
}  // namespace rasterfeed::test
