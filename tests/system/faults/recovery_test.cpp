// Failures whose cause passes. The same epoch must then go on, and lose no batch.
#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "common/ipc/launcher_sockets.h"
#include "consumer/assemble/host/image_pool.h"
#include "consumer/dataset/open_source.h"
#include "consumer/feed/feed.h"
#include "tests/support/daemon.h"
#include "tests/support/lowered_limit.h"

namespace rasterfeed::test {
namespace {

/// Its drain() fails while `is_short` is set, as one does that gets no GPU memory.
class FailingAssembler : public Assembler {
 public:
  FailingAssembler(std::unique_ptr<Assembler> real, const std::atomic<bool>& is_short)
      : real_(std::move(real)), is_short_(is_short) {}

  int drain_threads() const override { return 2; }
  std::size_t depth(std::size_t, std::size_t) const override { return 1; }
  void reserve(PendingBatch& pending) override { real_->reserve(pending); }
  void drain(const Rings& rings, const message::Filled& filled, std::span<const Piece> pieces) override {
    // The first rows arrive, so the batch is half made when the feed fails.
    if (is_short_ && pieces[0].first_row > 0) fail_system("no memory for staging");
    real_->drain(rings, filled, pieces);
  }

 private:
  std::unique_ptr<Assembler> real_;
  const std::atomic<bool>& is_short_;
};

class Recovery : public Daemon {
 protected:
  /// Reads until the epoch throws, which it must do with `part`.
  void read_until_error(Epoch& epoch, std::string_view part) {
    const auto read = [&] {
      while (const auto batch = epoch.next()) append(got, *batch);
    };
    EXPECT_TRUE(refuses(read, part, ErrorKind::system));
  }

  void expect_the_rest(Epoch& epoch) {
    while (const auto batch = epoch.next()) append(got, *batch);
    EXPECT_TRUE(same_stream(got, wanted));
  }

  const Stream wanted = read_all(Loader(dataset, options).epoch());
  Stream got;
};

TEST_F(Recovery, FollowsALackOfDescriptors) {
  Epoch epoch = Loader(dataset, options).epoch();
  append(got, epoch.next().value());
  const pid_t own_launcher = processes("rasterfeed-launcher").at(0);
  {
    const LoweredLimit few(0, RLIMIT_NOFILE, 5);
    ::kill(own_launcher, SIGKILL);
    read_until_error(epoch, "`ulimit -n`");
    read_until_error(epoch, "`ulimit -n`");
  }
  expect_the_rest(epoch);
}

TEST_F(Recovery, FollowsALackOfRoomForTheRing) {
  serve();
  std::optional<LoweredLimit> small(std::in_place, 0, RLIMIT_FSIZE, 4096);
  Epoch epoch = attach(options).epoch();
  read_until_error(epoch, "`ulimit -f`");
  small.reset();
  expect_the_rest(epoch);
}

TEST_F(Recovery, FollowsARenderersFailureToOpenTheRing) {
  serve({"--renderer", "cpu", "--workers", "1"});
  std::optional<LoweredLimit> few(std::in_place, processes("rasterfeed-cpu").at(0), RLIMIT_NOFILE, 5);
  Epoch epoch = attach(options).epoch();
  read_until_error(epoch, "could not open the ring: cannot make a descriptor (Too many open files); raise `ulimit -n`");
  few.reset();
  expect_the_rest(epoch);
  EXPECT_EQ(report().renderers.restarts, 0U);
}

TEST_F(Recovery, FollowsAFailureToDrainASlot) {
  const BatchFormat format(source.config, true, options);
  const StreamSpec spec = stream_spec({OpenSource(source, std::nullopt).spec});
  std::atomic<bool> is_short = true;
  Feed feed({{}, make_launch_options(options.renderers, -1), spec},
            std::make_unique<FailingAssembler>(make_host_assembler(format, spec.slot(), std::make_shared<ImagePool>()),
                                               is_short),
            StoreWatch({}));
  const auto pending = std::make_shared<PendingBatch>();
  pending->format = &format;
  for (std::uint64_t row = 0; row < small_town_frames; ++row) pending->samples.push_back({.row = row, .ego = 1});
  pending->batch = format.make_batch(small_town_frames);
  feed.submit(pending);
  EXPECT_TRUE(refuses([&] { feed.wait(pending, {}); }, "no memory for staging", ErrorKind::system));
  is_short = false;
  feed.wait(pending, {});
  EXPECT_TRUE(values_of<std::uint8_t>(feed.finish(*pending)["image"]) ==
              values_of<std::uint8_t>(whole_batch(Dataset::ego(source))["image"]));
}

TEST_F(Recovery, FollowsAServeThatStayedAwayTooLong) {
  serve();
  const Variable timeout("RASTERFEED_TIMEOUT", "2");
  Epoch epoch = attach(options).epoch();
  append(got, epoch.next().value());
  server.reset();
  read_until_error(epoch, "is not running");
  serve();
  expect_the_rest(epoch);
}

TEST_F(Recovery, ShowsNoErrorForAServeThatWasAwayWhileTheLoaderWasIdle) {
  serve();
  std::optional<Variable> timeout(std::in_place, "RASTERFEED_TIMEOUT", "1");
  Epoch epoch = attach(options).epoch();
  timeout.reset();
  append(got, epoch.next().value());
  server.reset();
  std::this_thread::sleep_for(std::chrono::seconds(2));
  serve();
  expect_the_rest(epoch);
}

TEST_F(Recovery, IsTriedWhenOnlyTheSideSocketOfALauncherWorks) {
  std::atomic<bool> done = false;
  std::thread deaf_launcher([&] {
    LauncherSockets sockets(launcher);
    fs::remove(launcher / "rasterfeed-control.socket");
    SideSocket side;
    while (!done) {
      if (auto next = sockets.listener().accept()) {
        side = std::move(*next);
        side.send(encode_message(message::Welcome{launcher, 2, 32}));
      }
      if (const auto packet = side.receive(10)) side.send(packet->bytes);  // Open and Ping are sent back.
    }
  });
  EXPECT_TRUE(eventually([this] { return LauncherFolder::has_sockets(launcher); }));
  Epoch epoch = attach(options).epoch();
  read_until_error(epoch, "its control socket does not connect");
  done = true;
  deaf_launcher.join();
  serve();
  expect_the_rest(epoch);
}

TEST_F(Recovery, NeedsNoStandardStreams) {
  const pid_t child = ::fork();
  if (child == 0) {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
    // Text for a stream must reach none of the loader's descriptors.
    const auto print = [](int) {
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::write(stream, "a line\n", 7) != 7 ||
            fs::read_symlink(fmt::format("/proc/self/fd/{}", stream)) != "/dev/null")
          ::_exit(2);
      }
    };
    ::_exit(same_stream(read_all(Loader(dataset, options).epoch(), print), wanted) ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace rasterfeed::test
