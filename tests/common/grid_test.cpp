#include "common/store/grid.h"

#include <gtest/gtest.h>

#include <random>

namespace rasterfeed::test {
namespace {

TEST(Grid, FindsWhatALookAtEveryItemFindsWithAnyMarginAndReach) {
  std::mt19937 random(1);
  const auto between = [&random](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  std::vector<Bounds> items(least_items_for_grid);
  for (Bounds& box : items) {
    const Point corner{between(-900, 900), between(0, 700)};
    box = {corner.x, corner.y, corner.x + between(0, 60), corner.y + between(0, 60)};
  }
  std::vector<std::uint32_t> scratch, kept_by_all;
  for (const double margin : {0.0, 80.0}) {
    const BuiltGrid grid(items, margin);
    ASSERT_GT(grid.head.columns, 1U);
    for (int search = 0; search < 300; ++search) {
      const Point point{between(-1100, 1100), between(-200, 900)};
      const double reach = search % 3 == 0 ? 80 : between(0, 160);
      EXPECT_TRUE(std::ranges::equal(items_near(items, grid.view(), point, reach, scratch),
                                     items_near(items, {}, point, reach, kept_by_all)));
    }
  }
}

}  // namespace
}  // namespace rasterfeed::test
