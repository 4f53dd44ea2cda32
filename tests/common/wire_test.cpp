#include "common/base/wire.h"

#include "common/protocol/stream_spec.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

/// Gives every member, however deep, a value other than its default. Members that are added later are covered too.
template <typename T>
void fill(T& value, int& counter) {
  if constexpr (std::is_same_v<T, bool>) {
    value = !value;
  } else if constexpr (std::is_scalar_v<T>) {
    const int other = static_cast<int>(value) + 1 + counter++ % 100;
    value = static_cast<T>(other);
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (wire::Sequence<T>) value.resize(value.size() + 2);
    for (auto& item : value) fill(item, counter);
  } else {
    boost::pfr::for_each_field(value, [&counter](auto& member) { fill(member, counter); });
  }
}

TEST(Wire, CarriesEveryValueOfAStreamsSpec) {
  StreamSpec spec;
  int counter = 0;
  fill(spec, counter);
  ASSERT_EQ(spec.sources.at(1).config.layers.at(1).paints.size(), 2U);

  const auto carried = wire::decode<StreamSpec>(wire::encode(spec));
  EXPECT_EQ(carried, spec);
}

TEST(Wire, RefusesABoolThatIsNeitherTrueNorFalse) {
  EXPECT_TRUE(wire::decode<bool>(wire::encode(true)));
  EXPECT_FALSE(wire::decode<bool>(wire::encode(false)));
  EXPECT_TRUE(refuses([] { wire::decode<bool>("\x3c"); }, "malformed", ErrorKind::system));
}

}  // namespace
}  // namespace rasterfeed::test
