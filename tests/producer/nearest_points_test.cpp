#include "formats/mtr/nearest_points.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace rasterfeed::test {
namespace {

TEST(NearestPoints, AreThoseOfAStableSortBeforeAndAfterTheirOwnSorting) {
  std::mt19937 random(1);
  // Whole metres make many distances tie.
  const auto within = [&random](int reach) {
    return static_cast<float>(std::uniform_int_distribution(-reach, reach)(random));
  };
  NearestPoints search;
  for (const int reach : {0, 5, 300, 100'000}) {
    std::vector<std::array<float, 2>> points(500);
    search.clear();
    for (auto& [x, y] : points) search.add(x = within(reach), y = within(reach));
    for (int round = 0; round < 80; ++round) {
      const std::array from = {within(2 * reach), within(2 * reach)};
      const std::size_t count = 1 + random() % 520;
      const auto square = [&](std::uint32_t number) {
        const auto [x, y] = points[number];
        return (from[0] - x) * (from[0] - x) + (from[1] - y) * (from[1] - y);
      };
      std::vector<std::uint32_t> expected(points.size());
      std::iota(expected.begin(), expected.end(), 0);
      if (count < points.size()) {
        std::ranges::stable_sort(expected, {}, square);
        expected.resize(count);
      }
      ASSERT_TRUE(std::ranges::equal(search.nearest(from, count), expected)) << reach << " m, round " << round;
    }
  }
}

}  // namespace
}  // namespace rasterfeed::test
