#include "common/base/wire.h"

#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

TEST(Wire, RefusesABoolThatIsNeitherTrueNorFalse) {
  EXPECT_TRUE(wire::decode<bool>(wire::encode(true)));
  EXPECT_FALSE(wire::decode<bool>(wire::encode(false)));
  EXPECT_TRUE(refuses([] { wire::decode<bool>("\x3c"); }, "malformed", ErrorKind::system));
}

}  // namespace
}  // namespace rasterfeed::test
