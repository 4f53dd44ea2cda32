#include <sys/stat.h>

#include "common/base/wire.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/ring.h"
#include "common/ipc/side_socket.h"
#include "common/protocol/messages.h"
#include "common/protocol/spec_digest.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

std::string a_job() { return encode_message(message::Job{7, 1ULL << 40, 3, {{5, 1, 0}, {6, 0, 1}}}); }

TEST(Messages, KeepTheirValues) {
  const auto job = std::get<message::Job>(decode_message(a_job()));
  EXPECT_EQ(job.stream, 7U);
  EXPECT_EQ(job.first, 1ULL << 40);
  EXPECT_EQ(job.slot, 3U);
  EXPECT_EQ(job.samples, (std::vector<SampleRef>{{5, 1, 0}, {6, 0, 1}}));
  const auto failed =
      std::get<message::Failed>(decode_message(encode_message(message::Failed{1, 2, 3, ErrorKind::index, "why"})));
  EXPECT_EQ(failed.kind, ErrorKind::index);
  EXPECT_EQ(failed.text, "why");
}

TEST(Messages, AreRefusedWhenCutPaddedOrForeign) {
  const std::string whole = a_job();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses([&] { decode_message(whole.substr(0, size)); }, "malformed", ErrorKind::system)) << size;
  }
  EXPECT_TRUE(refuses([&] { decode_message(whole + 'x'); }, "malformed", ErrorKind::system));
  EXPECT_TRUE(refuses([] { decode_message("some other bytes"); }, "not rasterfeed's", ErrorKind::system));
  EXPECT_TRUE(refuses([] { wire::decode<std::string>(std::string(8, '\xff')); }, "malformed", ErrorKind::system));
}

TEST(Messages, OfAnotherVersionAreRefusedExceptForTheRefusalItself) {
  constexpr std::size_t version_at = 4;
  std::string job = a_job();
  std::string fatal = encode_message(message::Fatal{ErrorKind::input, "no"});
  job[version_at] = fatal[version_at] = 99;
  EXPECT_TRUE(refuses([&] { decode_message(job); }, "version 99", ErrorKind::system));
  EXPECT_EQ(std::get<message::Fatal>(decode_message(fatal)).text, "no");
}

TEST(SpecDigest, DependsOnAllButTheDeviceRing) {
  const StreamSpec spec{{SourceSpec{}}};
  EXPECT_EQ(digest_of({.sources = spec.sources, .device_ring_gpu = {1}, .device_ring_bytes = 4096}), digest_of(spec));
  EXPECT_NE(digest_of({.sources = spec.sources, .groups = 3}), digest_of(spec));
  EXPECT_NE(digest_of({.sources = spec.sources, .augment = {.mirror = 0.5}}), digest_of(spec));
  EXPECT_NE(digest_of({{SourceSpec{.scenes_folder = "other"}}}), digest_of(spec));
}

TEST(Ring, HasNoNameAndIsSharedThroughASideSocket) {
  const RingShape shape{3, 4096};
  const auto ring = Ring::create(shape, "the spec");
  struct stat status {};
  ASSERT_EQ(::fstat(ring->fd(), &status), 0);
  EXPECT_EQ(status.st_nlink, 0U);
  EXPECT_EQ(status.st_mode & 0777, 0600U);

  auto [sender, receiver] = SideSocket::pair();
  ASSERT_TRUE(sender.send("open", {ring->fd()}));
  sender = {};
  const Ring other(std::move(receiver.receive().value().descriptors.at(0)), shape);
  ring->slot(2)[4095] = std::byte{42};
  EXPECT_EQ(other.slot(2)[4095], std::byte{42});
  EXPECT_EQ(other.spec(), "the spec");
  EXPECT_FALSE(receiver.receive());
  EXPECT_TRUE(receiver.peer_closed());
}

using LauncherFolders = Sandbox;

TEST_F(LauncherFolders, HoldOneLauncherAtAPathOfAnyLength) {
  const fs::path path = folder / std::string(200, 'x');
  {
    const LauncherFolder claimed = LauncherFolder::claim(path);
    const SideSocket listener = SideSocket::listen(claimed.side_address());
    EXPECT_TRUE(refuses([&] { LauncherFolder::claim(path); }, "already runs"));
    LauncherFolder::remove_if_stale(path);
    EXPECT_TRUE(SideSocket::connect(LauncherFolder::open(path).value().side_address()));
  }
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(LauncherFolders, OfAnotherNodeAreSparedThoughTheyLookStale) {
  const fs::path stale = LauncherFolder::claim("").path();
  const std::string name = stale.filename();
  const fs::path foreign = temporary / ("rasterfeed-launcher-0123abcd-" + name.substr(name.size() - 6));
  for (const fs::path& path : {stale, foreign}) ::mkdir(path.c_str(), 0700);
  LauncherFolder::claim("");
  EXPECT_FALSE(fs::exists(stale));
  EXPECT_TRUE(fs::remove(foreign));
}

TEST_F(LauncherFolders, ThatAnotherNodeHasAreSharedWithIt) {
  const fs::path path = folder / "feed";
  ::mkdir(path.c_str(), 0700);
  fs::create_symlink("node-another", path / "rasterfeed-node");
  SideSocket::listen(LauncherFolder::open(path).value().side_address());  // From here it looks dead.
  {
    const LauncherFolder claimed = LauncherFolder::claim(path);
    const SideSocket listener = SideSocket::listen(claimed.side_address());
    EXPECT_TRUE(SideSocket::connect(LauncherFolder::open(path).value().side_address()));
    EXPECT_TRUE(refuses([&] { LauncherFolder::claim(path); }, "already runs"));
  }
  EXPECT_TRUE(LauncherFolder::has_sockets(path));
  EXPECT_EQ(std::distance(fs::directory_iterator(path), {}), 2);
}

TEST_F(LauncherFolders, AreRemovedInTheEndOnlyIfTheLauncherMadeThem) {
  const fs::path made = folder / "made", given = folder / "given";
  ::mkdir(given.c_str(), 0700);
  for (const fs::path& path : {made, given}) LauncherFolder::claim(path).claim_again();
  EXPECT_FALSE(fs::exists(made));
  EXPECT_TRUE(fs::is_empty(given));
}

TEST_F(LauncherFolders, MustBePrivate) {
  make_folders(data);
  fs::permissions(data, fs::perms(0755));
  EXPECT_TRUE(refuses([&] { LauncherFolder::claim(data); }, "0700"));
  EXPECT_TRUE(fs::exists(data));
}

}  // namespace
}  // namespace rasterfeed::test
