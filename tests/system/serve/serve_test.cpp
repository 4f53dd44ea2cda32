// Several trainers at one `rasterfeed serve`.
#include <fcntl.h>
#include <sys/wait.h>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/ring.h"
#include "common/ipc/side_socket.h"
#include "tests/support/daemon.h"
#include "tests/support/lowered_limit.h"
#include "tests/support/software_gl.h"

namespace rasterfeed::test {
namespace {

class Serving : public Daemon {
 protected:
  /// The loaders take turns, a batch each. Returns their streams.
  std::vector<Stream> read_in_step(std::vector<Loader> loaders, const std::function<void(int)>& after_turn = {}) const {
    EXPECT_TRUE(eventually([&] { return report().trainers.size() == loaders.size(); }));
    std::vector<Epoch> epochs;
    epochs.reserve(loaders.size());
    for (Loader& loader : loaders) epochs.push_back(loader.epoch());
    std::vector<Stream> streams(loaders.size());
    for (int turn = 1, open = 1; std::exchange(open, 0) > 0; ++turn) {
      for (std::size_t i = 0; i < epochs.size(); ++i) {
        if (const auto batch = epochs[i].next()) {
          append(streams[i], *batch);
          ++open;
        }
      }
      if (after_turn) after_turn(turn);
    }
    return streams;
  }

  /// They differ in all that does not change a sample.
  std::vector<Loader> four_of_one_stream() const {
    std::vector<Loader> loaders;
    for (LoaderOptions own = options; loaders.size() < 4; ++own.batch_size, ++own.prefetch_batches)
      loaders.push_back(attach(own));
    return loaders;
  }

  SideSocket connect() const { return SideSocket::connect(LauncherFolder::open(launcher)->side_address()).value(); }

  template <typename Wanted>
  static Wanted await(SideSocket& side) {
    while (true) {
      const Message message = decode_message(side.receive(hang_ms).value().bytes);
      if (const auto* wanted = std::get_if<Wanted>(&message)) return *wanted;
    }
  }

  void expect_same_stream_as_alone() const {
    EXPECT_TRUE(same_stream(read_all(attach(options).epoch()), read_all(Loader(dataset, options).epoch())));
  }
};

TEST_F(Serving, DrawsEachSampleOnceForFourTrainersInStep) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  serve();
  for (const Stream& got : read_in_step(four_of_one_stream())) EXPECT_TRUE(same_stream(got, wanted));
  EXPECT_EQ(report().work.drawn, std::uint64_t(dataset.size()));
  EXPECT_EQ(report().work.reused, 3U * dataset.size());
  EXPECT_TRUE(eventually([this] { return report().pool_bytes == 0; }));
}

TEST_F(Serving, SharesWithATrainerThatAttachesLater) {
  serve();
  Loader first = attach(options);
  const Stream wanted = read_all(first.epoch());
  EXPECT_TRUE(same_stream(read_all(attach(options).epoch()), wanted));
  EXPECT_EQ(report().work.drawn, std::uint64_t(dataset.size()));
}

TEST_F(Serving, SharesWhatGlDraws) {
  if (!has_software_gl()) GTEST_SKIP() << "there is no OpenGL";
  dataset = dataset.subset({0, 7, 14, 21, 28, 35, 42, 49, 56, 59});
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  ASSERT_NO_FATAL_FAILURE(serve({"--renderer", "gl"}));
  for (const Stream& got : read_in_step(four_of_one_stream())) EXPECT_TRUE(same_stream(got, wanted));
  EXPECT_EQ(report().work.drawn, 10U);
}

TEST_F(Serving, KeepsSharedStreamsTheSameWhenRenderersAreKilled) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  serve();
  const auto strike = [this](int turn) {
    if (turn % 7 == 1) signal_all("rasterfeed-cpu", SIGKILL);
  };
  for (const Stream& got : read_in_step(four_of_one_stream(), strike)) EXPECT_TRUE(same_stream(got, wanted));
  EXPECT_GE(report().renderers.restarts, 4U);
  EXPECT_GT(report().work.reused, 2U * dataset.size());
}

TEST_F(Serving, SharesNothingBetweenConfigs) {
  serve();
  const Loader first = attach(options);
  source.config.pixel_size /= 2;
  dataset = Dataset::concat(std::vector(4, Dataset::ego(source)));
  EXPECT_TRUE(same_stream(read_in_step({first, attach(options)})[1], read_all(Loader(dataset, options).epoch())));
  EXPECT_EQ(report().work.reused, 0U);
}

TEST_F(Serving, SharesNothingWithAWindowOfZero) {
  serve({"--renderer", "cpu", "--share-window", "0"});
  read_in_step({attach(options), attach(options)});
  EXPECT_EQ(report().work.drawn, 2U * dataset.size());
}

TEST_F(Serving, DrawsEverySampleAnewForALoneTrainer) {
  serve({"--renderer", "cpu", "--share-window", "200"});
  Loader loader = attach(options);
  for (int epoch = 0; epoch < 2; ++epoch) read_all(loader.epoch());
  EXPECT_EQ(report().work.drawn, 2U * dataset.size());
  EXPECT_EQ(report().pool_bytes, 0U);
}

TEST_F(Serving, MakesItsCleanedFolderAgainForNewTrainersAndRenderers) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  serve();
  const auto clean_and_kill = [this](int batches) {
    if (batches != 2) return;
    fs::rename(launcher, folder / "moved away");
    signal_all("rasterfeed-cpu", SIGKILL);
  };
  EXPECT_TRUE(same_stream(read_all(attach(options).epoch(), clean_and_kill), wanted));
  // Now it is idle, and only one socket goes.
  fs::remove(launcher / "rasterfeed-control.socket");
  ASSERT_TRUE(eventually([this] { return fs::exists(launcher / "rasterfeed-control.socket"); }));
  EXPECT_TRUE(same_stream(read_all(attach(options).epoch()), wanted));
  EXPECT_EQ(report().process, server->id());
  EXPECT_EQ(fs::status(launcher).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(says("serve", "made them again"));
}

TEST_F(Serving, FailsOnlyTheStreamForWhichGlHasNoMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "memory cannot be capped under a sanitizer";
#endif
  if (!has_software_gl()) GTEST_SKIP() << "there is no OpenGL";
  // Software GL's buffers are the renderer's own memory, which a limit can make short.
  const Variable no_gpu("CUDA_VISIBLE_DEVICES", "");
  dataset = dataset.subset({0, 7, 14, 21});
  options.batch_size = 2;
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  ASSERT_NO_FATAL_FAILURE(serve({"--renderer", "gl"}));
  Loader small = attach(options);
  read_all(small.epoch());
  const pid_t renderer = processes("rasterfeed-gl").at(0);
  const std::string status = text_of(fmt::format("/proc/{}/status", renderer));
  const rlim_t data_bytes = std::stoull(status.substr(status.find("VmData:") + 7)) << 10;
  const LoweredLimit tight(renderer, RLIMIT_DATA, data_bytes + (24 << 20));

  source.config.raster_size = {3000, 3000};
  dataset = Dataset::ego(source).subset({0});
  EXPECT_TRUE(refuses([this] { attach(options).epoch().next(); }, "OpenGL ran out of memory", ErrorKind::system));
  small.set_epoch(0);
  EXPECT_TRUE(same_stream(read_all(small.epoch()), wanted));
  EXPECT_EQ(report().renderers.restarts, 0U);
}

TEST_F(Serving, RefusesMalformedMessagesAndOtherVersionsAndGoesOn) {
  serve();
  std::string newer = encode_message(message::Ping{});
  newer[4] = 99;
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"x", "malformed"},
           {std::string(60'000, 'x'), "not rasterfeed's"},
           {newer, "met version 99"},
           {encode_message(message::Open{0, {1, 4096}}), "does not open a ring"},
           {encode_message(message::Release{}), "does not open a ring"}}) {
    SideSocket side = connect();
    side.send(bytes);
    EXPECT_TRUE(contains(await<message::Fatal>(side).text, cause));
  }
  expect_same_stream_as_alone();
}

TEST_F(Serving, RefusesATrainerThatBreaksTheProtocolAndKeepsItsRenderers) {
  serve();
  const auto ring = Ring::create({1, 4096}, "no spec");
  for (const auto& [order, cause] :
       std::vector<std::pair<Message, std::string>>{{message::Release{7}, "did not hold"},
                                                    {message::Request{UINT64_MAX, {{}}}, "too high"},
                                                    {message::Filled{}, "may not send"}}) {
    SideSocket side = connect();
    side.send(encode_message(message::Open{0, ring->shape()}), {ring->fd()});
    const auto opened = LauncherFolder::open(launcher);
    ControlSocket control = ControlSocket::connect(opened->control_address(), await<message::Open>(side).stream);
    control.send(message::Request{0, {{}}});
    std::optional<ControlSocket::Packet> answer;
    ASSERT_TRUE(eventually([&] { return (answer = control.receive()).has_value(); }));
    EXPECT_TRUE(std::holds_alternative<message::Failed>(decode_message(answer->bytes)));
    control.send(order);
    EXPECT_TRUE(contains(await<message::Fatal>(side).text, cause));
  }
  expect_same_stream_as_alone();
  EXPECT_EQ(report().renderers.restarts, 0U);
}

TEST_F(Serving, RefusesTheTrainerForWhichItHasNoDescriptors) {
  prelude = "ulimit -n 64; exec";
  serve();
  std::vector<Loader> loaders;
  const auto attach_many = [&] {
    while (loaders.size() < 20) loaders.emplace_back(attach(options)).epoch().next();
  };
  EXPECT_TRUE(refuses(attach_many, "ulimit -n", ErrorKind::system));
  EXPECT_EQ(report().trainers.size(), loaders.size() - 1);
  EXPECT_EQ(read_all(loaders.at(0).epoch()).at("track_id").size(), dataset.size() * sizeof(std::int64_t));
}

TEST_F(Serving, LetsAnotherUserNeitherAttachNorReadARing) {
  const auto as_nobody = [](const std::function<bool()>& check) {
    constexpr uid_t nobody = 65534;
    const pid_t child = ::fork();
    if (child == 0) ::_exit(::setgid(nobody) == 0 && ::setuid(nobody) == 0 && check() ? 0 : 1);
    int status = -1;
    ::waitpid(child, &status, 0);
    return status == 0;
  };
  fs::permissions(folder, fs::perms(0755));
  if (::geteuid() != 0 || !as_nobody([this] { return ::access(folder.c_str(), X_OK) == 0; })) {
    GTEST_SKIP() << "only root can act as another user, and only in a public TMPDIR";
  }
  serve();
  const Process trainer = start_bench("trainer", {"--launcher", launcher, "--seconds", "1000"});
  ASSERT_TRUE(eventually([this] { return report().work.drawn > 0; }));
  ::kill(trainer.id(), SIGSTOP);
  int rings = 0;
  for (const auto& held : fs::directory_iterator("/proc/" + std::to_string(server->id()) + "/fd")) {
    std::error_code closed;
    const std::string target = fs::read_symlink(held, closed);
    if (!target.starts_with("/dev/shm/") || !target.ends_with("(deleted)")) continue;
    ++rings;
    EXPECT_TRUE(as_nobody([&] { return ::open(held.path().c_str(), O_RDONLY) < 0 && errno == EACCES; }));
  }
  EXPECT_EQ(rings, 1);
  const fs::path socket = launcher / "rasterfeed-side.socket";
  EXPECT_TRUE(as_nobody([&] { return !SideSocket::connect(socket) && errno == EACCES; }));

  // Even if the owner opens the folder up.
  for (const fs::path& path : {launcher, socket}) fs::permissions(path, fs::perms::all);
  EXPECT_TRUE(as_nobody([&] {
    auto side = SideSocket::connect(socket);
    return side && contains(await<message::Fatal>(*side).text, "another user's");
  }));
}

TEST_F(Serving, IsNotWhatATrainersOwnLauncherDoes) {
  Loader owner(dataset, options);
  owner.epoch().next();
  options.launcher = find_launchers(::getpid()).at(0);
  EXPECT_TRUE(refuses([this] { Loader(dataset, options).epoch().next(); }, "one trainer's own"));
  EXPECT_EQ(query_launcher(options.launcher).value().trainers.size(), 1U);
}

}  // namespace
}  // namespace rasterfeed::test
