#include "consumer/assemble/host/expand.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "consumer/assemble/batch_format.h"
#include "tests/support/pictures.h"

namespace rasterfeed::test {
namespace {

/// The bits of byte / 255, by arithmetic on values where the product works on bits.
std::uint32_t bits_of(int byte, DType dtype) {
  const float value = static_cast<float>(byte / 255.0);
  if (dtype == DType::uint8 || byte == 0) return byte;
  if (dtype == DType::float32) return std::bit_cast<std::uint32_t>(value);
  const int fraction_bits = dtype == DType::float16 ? 10 : 7;
  const int bias = dtype == DType::float16 ? 15 : 127;
  const int exponent = std::ilogb(value);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(value, fraction_bits - exponent)));
  return ((exponent + bias - 1) << fraction_bits) + steps;
}

constexpr std::array image_dtypes = {DType::uint8, DType::float16, DType::bfloat16, DType::float32};

TEST(Expansion, GivesEveryByteValueItsNearestNumberInEveryDtype) {
  EXPECT_EQ(bits_of(255, DType::float16), 0x3c00U);
  EXPECT_EQ(bits_of(255, DType::bfloat16), 0x3f80U);
  for (const DType dtype : image_dtypes) {
    const auto table = value_table(dtype);
    for (int byte = 0; byte < 256; ++byte) EXPECT_EQ(table[byte], bits_of(byte, dtype)) << byte;
  }
}

void expect_expansion(ImageShape shape) {
  Random random(shape.values());
  const SlotLayout layout = SlotLayout::of(64, shape.channels, shape.height, shape.width);
  const std::vector<std::byte> slot = random_slot(shape, layout, 1, random);
  const std::byte* directory = &slot[layout.directory_at(1, 0)];
  const Bytes dense = unpack(shape, slot.data(), directory);
  const std::size_t area = dense.size() / shape.channels;
  for (const DType dtype : image_dtypes) {
    for (const bool channels_last : {false, true}) {
      const std::size_t size = size_of(dtype);
      // A sample starts wherever the one before it ended.
      const std::size_t guard = 64 + size * random.below(64);
      Bytes wanted(guard + dense.size() * size + guard, 0xa5);
      for (std::size_t i = 0; i < dense.size(); ++i) {
        const std::uint32_t bits = bits_of(dense[i], dtype);
        std::memcpy(&wanted[guard + (channels_last ? i % area * shape.channels + i / area : i) * size], &bits, size);
      }
      on_every_target([&] {
        Bytes got(wanted.size(), 0xa5);
        expand_on_host({shape, channels_last, size, value_table(dtype)}, slot.data(),
                       reinterpret_cast<const BlockEntry*>(directory), &got[guard]);
        EXPECT_TRUE(got == wanted) << shape.channels << " x " << shape.height << " x " << shape.width << ", dtype "
                                   << int(dtype) << ", channels last " << channels_last;
      });
    }
  }
}

TEST(Expansion, WritesTheImageAndNothingElseOnEveryTarget) {
  for (const ImageShape shape :
       {ImageShape{1, 1, 1}, {3, 7, 9}, {5, 33, 31}, {25, 40, 224}, {4, 65, 100}, {2, 9, 4096}}) {
    expect_expansion(shape);
  }
}

TEST(Expansion, HandlesManyChannels) {
  expect_expansion({300, 19, 37});
  expect_expansion({1024, 2, 70});
}

}  // namespace
}  // namespace rasterfeed::test
