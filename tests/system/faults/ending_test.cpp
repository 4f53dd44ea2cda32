// How helpers end: when they are stopped, stuck, or at work on a GPU.
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/support/daemon.h"

namespace rasterfeed::test {
namespace {

/// Makes a process of ours look as if it were stuck in a driver. It does nothing more, and its parent cannot reap it
/// after SIGKILL, because its tracer has to do so first.
class Stuck {
 public:
  explicit Stuck(pid_t process) : process_(process) {
    is_traced_ = ::ptrace(PTRACE_SEIZE, process, 0, 0) == 0 && ::ptrace(PTRACE_INTERRUPT, process, 0, 0) == 0;
  }
  Stuck(const Stuck&) = delete;
  ~Stuck() {
    if (!is_traced_) return;
    ::kill(process_, SIGKILL);
    int status = 0;
    while (::waitpid(process_, &status, __WALL) == process_ && WIFSTOPPED(status)) {
    }
  }

  bool works() const { return is_traced_; }

 private:
  pid_t process_;
  bool is_traced_;
};

class Ending : public Daemon {
 protected:
  /// The rings that the one live renderer has mapped.
  std::string ring_of_renderer() const {
    const std::string maps = text_of(fmt::format("/proc/{}/maps", processes("rasterfeed-cpu").at(0)));
    const std::size_t at = maps.rfind("/dev/shm/");
    return at == std::string::npos ? "" : maps.substr(at, maps.find(' ', at) - at);
  }

  /// Reads an epoch, early in which the renderer gets stuck. Says whether the stream's ring changed.
  void read_past_a_stuck_renderer(bool& ring_changed) {
    const Stream wanted = read_all(Loader(dataset, options).epoch());
    Epoch epoch = attach(options).epoch();
    Stream got;
    append(got, epoch.next().value());
    const std::string ring = ring_of_renderer();
    const pid_t renderer = processes("rasterfeed-cpu").at(0);
    {
      const Stuck stuck(renderer);
      if (!stuck.works()) GTEST_SKIP() << "this user may not trace its own processes";
      while (const auto batch = epoch.next()) append(got, *batch);
    }
    EXPECT_TRUE(same_stream(got, wanted));
    EXPECT_TRUE(says("serve", "SIGKILL does not end it")) << text_of(folder / "serve");
    EXPECT_TRUE(eventually([renderer] { return ::kill(renderer, 0) != 0; })) << "it stays a zombie";
    ring_changed = ring_of_renderer() != ring;
  }

  /// The "gl" renderer notes each SIGTERM in the file `asked`, and ignores it.
  void fake_stubborn_gl() {
    fake_renderer("rasterfeed-gl", "trap 'echo >>\"" + (folder / "asked").string() +
                                       "\"' TERM; : >\"$0.started\"; while sleep 0.05; do :; done");
  }
};

TEST_F(Ending, ACpuRendererThatCannotBeKilledIsLeftBehind) {
  prelude = "RASTERFEED_TIMEOUT=2 exec";
  serve({"--renderer", "cpu", "--workers", "1"});
  bool ring_changed = false;
  read_past_a_stuck_renderer(ring_changed);
  EXPECT_FALSE(ring_changed);
}

TEST_F(Ending, AGpuRendererThatCannotBeKilledCostsItsStreamsTheirRings) {
  fake_renderer("rasterfeed-gl", "exec \"$CPU\"");
  prelude = "RASTERFEED_TIMEOUT=2 exec";
  serve({"--renderer", "gl", "--workers", "1"});
  bool ring_changed = true;
  read_past_a_stuck_renderer(ring_changed);
  EXPECT_TRUE(ring_changed);
}

TEST_F(Ending, ServeExitsThoughARendererCannotBeKilled) {
  serve({"--renderer", "cpu", "--workers", "1"});
  const Stuck stuck(processes("rasterfeed-cpu").at(0));
  if (!stuck.works()) GTEST_SKIP() << "this user may not trace its own processes";
  server->send_signal(SIGTERM);
  EXPECT_EQ(server->end(hang_ms), "exited with status 0");
  EXPECT_FALSE(fs::exists(launcher));
}

TEST_F(Ending, AGpuRendererIsAskedBeforeItIsKilledForItsSilence) {
  fake_stubborn_gl();
  prelude = "RASTERFEED_TIMEOUT=2 exec";
  EXPECT_EQ(start("serve", {"serve", "--launcher", launcher, "--renderer", "gl"}).end(hang_ms), "exited with status 1");
  EXPECT_TRUE(says("serve", "gave no answer for 2 s"));
  EXPECT_TRUE(fs::exists(folder / "asked"));
}

TEST_F(Ending, AGpuRendererIsAskedBeforeItIsKilledAtTheEnd) {
  fake_stubborn_gl();
  server.emplace(start("serve", {"serve", "--launcher", launcher, "--renderer", "gl"}));
  ASSERT_TRUE(eventually([this] { return fs::exists(folder / "rasterfeed-gl.started"); }));
  server->send_signal(SIGTERM);
  EXPECT_EQ(server->end(hang_ms), "exited with status 0");
  EXPECT_TRUE(fs::exists(folder / "asked"));
}

TEST_F(Ending, AGpuRendererThatIsSentSigtermIsReplacedWithoutBlame) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  fake_renderer("rasterfeed-gl", "exec \"$CPU\"");
  serve({"--render-gpus", "0"});
  const auto terminate = [this](int batches) {
    if (batches % 7 == 1) signal_all("rasterfeed-cpu", SIGTERM);
  };
  EXPECT_TRUE(same_stream(read_all(attach(options).epoch(), terminate), wanted));
  EXPECT_TRUE(says("serve", "was killed by signal 15"));
  EXPECT_EQ(report().renderers.kind, Renderer::gl);
}

TEST_F(Ending, StoppedHelpersDoNotOutliveTheirTrainer) {
  Process trainer = start_bench("bench", {"--seconds", "1000", "--workers", "2"});
  ASSERT_TRUE(eventually([this] { return processes("rasterfeed-cpu").size() == 2; }));
  for (const pid_t id : processes()) ::kill(id, SIGSTOP);
  trainer.end();
  EXPECT_TRUE(eventually([this] { return processes().empty() && fs::is_empty(temporary); }));
}

TEST_F(Ending, AStoppedGpuRendererDoesNotOutliveItsLauncher) {
  fake_renderer("rasterfeed-gl", "exec \"$CPU\"");
  serve({"--renderer", "gl"});
  signal_all("rasterfeed-cpu", SIGSTOP);
  server.reset();
  EXPECT_TRUE(eventually([this] { return processes().empty(); }));
}

TEST_F(Ending, AHangUpOfAnExportLeavesNoUnfinishedFile) {
  const std::string shape = "{'descr': '|u1', 'fortran_order': False, 'shape': (5000,), }\n";
  write_file(folder / "zeros.npy",
             std::string("\x93NUMPY\1\0", 8) + char(shape.size()) + '\0' + shape + std::string(5000, '\0'));
  const fs::path out = folder / "out";
  Process command =
      start("export", {"export", "--config", data / "config.yaml", "--data", data, "--source", source.path, "--dataset",
                       "ego", "--indices", folder / "zeros.npy", "--workers", "1", "--out", out});
  ASSERT_TRUE(eventually([&] { return fs::exists(out) && !fs::is_empty(out); })) << text_of(folder / "export");
  command.send_signal(SIGHUP);
  EXPECT_TRUE(contains(command.end(hang_ms), "signal 1 "));
  EXPECT_TRUE(fs::is_empty(out));
}

TEST_F(Ending, AHangUpOfTheWholeJobLeavesNoFiles) {
  serve();
  Process trainer = start_bench("bench", {"--seconds", "1000", "--workers", "1"});
  ASSERT_TRUE(eventually([this] { return processes("rasterfeed-cpu").size() == 3; }));
  for (const pid_t id : processes()) ::kill(id, SIGHUP);
  EXPECT_TRUE(contains(trainer.end(hang_ms), "signal 1 "));
  EXPECT_TRUE(eventually([this] { return processes().empty() && fs::is_empty(temporary); }));
  EXPECT_FALSE(fs::exists(launcher));
}

}  // namespace
}  // namespace rasterfeed::test
