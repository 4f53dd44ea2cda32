#include <gtest/gtest.h>

#include <array>

#include "common/base/copy_past_caches.h"

namespace rasterfeed::test {
namespace {

TEST(CopyPastCaches, WritesJustItsBytesAtAnyAlignment) {
  std::array<std::byte, 400> from{};
  for (std::size_t i = 0; i < from.size(); ++i) from[i] = static_cast<std::byte>(1 + i % 251);
  for (std::size_t start = 0; start <= 64; ++start) {
    for (const std::size_t bytes : {0, 1, 63, 64, 65, 128, 300}) {
      std::array<std::byte, 400> to{};
      std::array<std::byte, 400> expected{};
      std::copy_n(&from[3], bytes, &expected[start]);
      copy_past_caches(&to[start], &from[3], bytes);
      finish_copies();
      ASSERT_EQ(to, expected) << bytes << " bytes at " << start;
    }
  }
}

}  // namespace
}  // namespace rasterfeed::test
