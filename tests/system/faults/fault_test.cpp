// Faults of the host and of renderers. Those that a loader mends by itself are in tests/system/loader.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <thread>

#include "common/ipc/control_socket.h"
#include "common/ipc/launcher_folder.h"
#include "common/ipc/side_socket.h"
#include "common/protocol/launch_options.h"
#include "tests/support/daemon.h"

namespace rasterfeed::test {
namespace {

using namespace std::chrono_literals;

/// With that variable, this program is a renderer that starts well, and crashes on its first job.
[[maybe_unused]] const bool acts_as_renderer = [] {
  if (std::getenv("CRASHING_RENDERER") == nullptr) return false;
  const rlimit no_dump{};
  ::setrlimit(RLIMIT_CORE, &no_dump);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  SideSocket side{Descriptor(parent_socket_fd)};
  const auto setup = wire::decode<RendererSetup>(side.receive(10'000).value().bytes);
  const auto launcher = LauncherFolder::open(setup.folder);
  ControlSocket control = ControlSocket::connect(launcher.value().control_address(), setup.id);
  control.send(message::Hello{});
  while (!control.receive()) control.wait({}, -1);
  std::abort();
}();

class Faults : public Daemon {
 protected:
  /// Later programs get a /dev/shm of their own, with these mount options. False where that is not allowed.
  bool use_shared_memory(const std::string& mount_options, const std::string& then = "") {
    prelude = "exec unshare -rm sh -c 'mount -t tmpfs -o " + mount_options + " none /dev/shm || exit 9; " + then +
              " exec \"$0\" \"$@\"'";
    return start("probe", {"--help"}).end(hang_ms) == "exited with status 0";
  }

  /// How often the threads of this test's helpers have been given a core.
  std::uint64_t wake_ups(const std::vector<pid_t>& ids) const {
    std::uint64_t count = 0;
    for (const pid_t id : ids) {
      for (const auto& thread : fs::directory_iterator("/proc/" + std::to_string(id) + "/task")) {
        if (thread.path().filename() == std::to_string(::getpid())) continue;
        const std::string status = text_of(thread.path() / "status");
        for (const std::string key : {"\nvoluntary_ctxt_switches:", "\nnonvoluntary_ctxt_switches:"}) {
          count += std::stoull(status.substr(status.find(key) + key.size()));
        }
      }
    }
    return count;
  }

  static std::string crashes_on_any_job() {
    return "CRASHING_RENDERER=1 exec '" + fs::read_symlink("/proc/self/exe").string() + "'";
  }
};

TEST_F(Faults, ASmallDevShmGivesASmallerRingAndAHint) {
  replace_in_file(data / "config.yaml", "[72, 50]", "[224, 224]");
  if (!use_shared_memory("size=64m")) GTEST_SKIP() << "this user cannot mount a /dev/shm";
  EXPECT_EQ(start_bench("bench", {"--seconds", "0.01", "--workers", "4", "--batch-size", "8"}).end(hang_ms),
            "exited with status 0");
  EXPECT_TRUE(contains(text_of(folder / "bench"), "/dev/shm is small"));
}

TEST_F(Faults, AFullDevShmIsAnErrorAndNoSigbus) {
  if (!use_shared_memory("size=1m", "head -c 1m /dev/zero >/dev/shm/filler;"))
    GTEST_SKIP() << "this user cannot mount a /dev/shm";
  EXPECT_EQ(start_bench("bench", {"--seconds", "0.01"}).end(hang_ms), "exited with status 1");
  EXPECT_TRUE(contains(text_of(folder / "bench"), "error: /dev/shm has 0 KiB free"));
}

TEST_F(Faults, ADevShmThatFillsUpLaterHarmsNoRunningFeed) {
  const std::string fill =
      "(until grep -qs /dev/shm/ /proc/$$/maps; do sleep 0.01; done; cat /dev/zero >/dev/shm/filler) &";
  if (!use_shared_memory("size=16m")) GTEST_SKIP() << "this user cannot mount a /dev/shm";
  prelude.insert(prelude.find(" exec \"$0\""), fill);
  EXPECT_EQ(start_bench("bench", {"--seconds", "0.4"}).end(hang_ms), "exited with status 0");
  EXPECT_TRUE(contains(text_of(folder / "bench"), "cat: "));
}

TEST_F(Faults, TooFewDescriptorsAreAnErrorThatNamesTheLimit) {
  for (const int limit : {12, 16, 20, 24, 28}) {
    prelude = "ulimit -n " + std::to_string(limit) + "; exec";
    EXPECT_EQ(start_bench("bench", {"--seconds", "0.01", "--workers", "2"}).end(hang_ms), "exited with status 1");
    EXPECT_EQ(start("serve", {"serve", "--launcher", launcher, "--workers", "2"}).end(hang_ms), "exited with status 1");
    for (const char* name : {"bench", "serve"}) EXPECT_TRUE(contains(text_of(folder / name), "`ulimit -n`")) << limit;
  }
  const std::string error = text_of(folder / "bench");
  prelude = "ulimit -n " + std::to_string(std::stoi(error.substr(error.find("needs ") + 6))) + "; exec";
  EXPECT_EQ(start_bench("bench", {"--seconds", "0.01", "--workers", "2"}).end(hang_ms), "exited with status 0");
}

TEST_F(Faults, AnIdleFeedNeverWakesAndThenGoesOn) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  const Variable timeout("RASTERFEED_TIMEOUT", "1");
  const auto pause = [this](int batches) {
    if (batches != 2) return;
    std::vector<pid_t> ids = processes();
#ifndef __SANITIZE_THREAD__  // It adds a thread that wakes.
    ids.push_back(::getpid());
    EXPECT_TRUE(eventually([&] {
      const std::uint64_t before = wake_ups(ids);
      std::this_thread::sleep_for(1500ms);
      return wake_ups(ids) == before;
    }));
#endif
    EXPECT_EQ(query_launcher(find_launchers(::getpid()).at(0)).value().renderers.restarts, 0U);
  };
  EXPECT_TRUE(same_stream(read_all(Loader(dataset, options).epoch(), pause), wanted));
}

TEST_F(Faults, AJobThatIsSuspendedForLongerThanTheTimeoutLosesNoProcess) {
  const Variable timeout("RASTERFEED_TIMEOUT", "3");
  Process trainer = start_bench("bench", {"--seconds", "1000", "--workers", "2"});
  const auto drawn = [&trainer]() -> std::uint64_t {
    const auto folders = find_launchers(trainer.id());
    const auto report = folders.empty() ? std::nullopt : query_launcher(folders[0]);
    return report && report->renderers.starting == 0 ? report->work.drawn : 0;
  };
  ASSERT_TRUE(eventually([&] { return drawn() > 0; }));
  const std::vector<pid_t> job = processes();
  const auto signal_then_sleep = [](const std::vector<pid_t>& ids, int signal, std::chrono::milliseconds time) {
    for (const pid_t id : ids) ::kill(id, signal);
    std::this_thread::sleep_for(time);
  };
  // The worst order: the launcher sees its renderers stopped both before and after.
  const std::vector<pid_t> launchers = processes("rasterfeed-launcher");
  signal_then_sleep(processes("rasterfeed-cpu"), SIGSTOP, 500ms);
  signal_then_sleep(job, SIGSTOP, 3500ms);
  signal_then_sleep(launchers, SIGCONT, 100ms);
  signal_then_sleep(job, SIGCONT, 0ms);
  const std::uint64_t before = drawn();
  EXPECT_TRUE(eventually([&] { return drawn() > before + 1000; }));
  EXPECT_EQ(processes(), job);
  EXPECT_FALSE(says("bench", "warning")) << text_of(folder / "bench");
}

TEST_F(Faults, TheNextStartClearsAKilledRunAndSparesALiveOne) {
  const Stream wanted = read_all(Loader(dataset, options).epoch());
  Process trainer = start_bench("bench", {"--seconds", "1000", "--workers", "1"});
  ASSERT_TRUE(eventually([this] { return !processes("rasterfeed-cpu").empty(); }));
  const fs::path stale = find_launchers(trainer.id()).at(0);
  const std::vector<pid_t> job = processes();
  Loader live(dataset, options);
  live.epoch().next();
  const std::vector<fs::path> both = find_launchers(::getpid());
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const pid_t id : job) ::kill(id, signal);
  }
  ASSERT_TRUE(eventually([this] { return find_launchers(::getpid()).size() == 1 && processes().size() == 2; }));
  EXPECT_TRUE(fs::exists(stale));

  EXPECT_TRUE(eventually([&] { return Loader(dataset, options).epoch().next() && !fs::exists(stale); }));
  for (const fs::path& path : both) EXPECT_EQ(query_launcher(path).has_value(), path != stale);
  live.set_epoch(0);
  EXPECT_TRUE(same_stream(read_all(live.epoch()), wanted));
}

TEST_F(Faults, AKilledRendererIsOneWarning) {
  serve();
  ::kill(processes("rasterfeed-cpu").at(0), SIGKILL);
  read_all(attach(options).epoch());
  ASSERT_TRUE(eventually([this] { return report().renderers.restarts == 1; }));
  const std::string log = text_of(folder / "serve");
  EXPECT_TRUE(contains(log, "was killed by signal 9"));
  EXPECT_EQ(log.find("warning"), log.rfind("warning"));
}

TEST_F(Faults, TheFirstRendererMayCrashAsItStarts) {
  fake_renderer("rasterfeed-cpu", R"([ -e "$0.tried" ] && exec "$CPU"; : >"$0.tried"; ulimit -c 0; kill -SEGV $$)");
  serve({"--renderer", "cpu", "--workers", "1"});
  EXPECT_EQ(attach(options).epoch().next().value().size, options.batch_size);
  EXPECT_EQ(report().renderers.restarts, 1U);
}

TEST_F(Faults, ASampleThatEndsThreeRenderersIsNamedAndTheLauncherGoesOn) {
  fake_renderer("rasterfeed-cpu", crashes_on_any_job());
  serve({"--renderer", "cpu", "--workers", "1"});
  Epoch epoch = attach({.prefetch_batches = 1}).batches([] { return std::vector<std::int64_t>{42}; });
  EXPECT_TRUE(refuses([&] { epoch.next(); },
                      "sample 42: it ended 3 renderers in a row; the last was killed by signal 6", ErrorKind::system));
  EXPECT_EQ(report().renderers.restarts, 3U);
}

class GlFailingForGood : public Faults {
 protected:
  /// Reads an epoch. At first "gl" draws well; from the third batch on, each new one is `script`.
  Stream read_until_gl_becomes(const std::string& script, const std::string& renderer) {
    fake_renderer("rasterfeed-gl", "exec \"$CPU\"");
    serve({"--renderer", renderer, "--render-gpus", "0"});
    return read_all(attach(options).epoch(), [&](int batches) {
      if (batches != 3) return;
      fake_renderer("rasterfeed-gl", script);
      signal_all("rasterfeed-cpu", SIGKILL);
    });
  }

  void expect_cpu_to_take_over(const std::string& script) {
    const Stream wanted = read_all(Loader(dataset, options).epoch());
    EXPECT_TRUE(same_stream(read_until_gl_becomes(script, "auto"), wanted));
    EXPECT_TRUE(contains(text_of(folder / "serve"), "Going on with"));
    EXPECT_EQ(report().renderers.kind, Renderer::cpu);
  }
};

TEST_F(GlFailingForGood, AtItsStartLeavesTheStreamToTheCpuUnderAuto) { expect_cpu_to_take_over("exit 1"); }

TEST_F(GlFailingForGood, OnEveryJobLeavesTheStreamToTheCpuUnderAuto) { expect_cpu_to_take_over(crashes_on_any_job()); }

TEST_F(GlFailingForGood, IsAnErrorIfGlWasAskedFor) {
  EXPECT_TRUE(refuses([this] { read_until_gl_becomes("echo 'GPU is lost' >&2; exit 1", "gl"); }, "(GPU is lost)",
                      ErrorKind::system));
}

}  // namespace
}  // namespace rasterfeed::test
