#include "common/base/shortage.h"

#include <sys/resource.h>

#include <fstream>

#include "common/base/fail.h"
#include "common/ipc/ring.h"
#include "common/os/resources.h"
#include "tests/support/sandbox.h"

namespace rasterfeed::test {
namespace {

/// The limits of the whole machine are files in a folder here, since a test must not exhaust the real ones.
class Shortage : public Sandbox {
 protected:
  Shortage() {
    set("proc/loadavg", "0.10 0.20 0.30 2/5000 777");
    set("proc/sys/kernel/threads-max", "100000");
    set("proc/sys/kernel/pid_max", "100000");
  }

  void set(const fs::path& file, const std::string& text) const {
    make_folders((folder / file).parent_path());
    write_file(folder / file, text + "\n");
  }
};

TEST_F(Shortage, OfDescriptorsIsTheProcesssOrTheSystems) {
  EXPECT_TRUE(refuses([] { fail_to_make("a socket", EMFILE); }, "`ulimit -n`", ErrorKind::system));
  EXPECT_TRUE(refuses([] { fail_to_make("a socket", ENFILE); }, "fs.file-max", ErrorKind::system));
  EXPECT_FALSE(contains(descriptor_advice(ENFILE), "ulimit"));
  EXPECT_TRUE(contains(descriptor_advice(ENOMEM), "memory is short"));
}

TEST_F(Shortage, OfThreadsIsTheTightestOfTheSystemsLimits) {
  EXPECT_TRUE(contains(thread_advice(folder), "or the container's limit"));
  set("proc/sys/kernel/pid_max", "5310");
  EXPECT_TRUE(contains(thread_advice(folder), "kernel.pid_max, which is 5310"));
  set("proc/sys/kernel/threads-max", "5000");
  EXPECT_TRUE(contains(thread_advice(folder), "kernel.threads-max, which is 5000"));
}

TEST_F(Shortage, OfThreadsIsFoundInAnyCgroupAboveTheProcess) {
  for (const auto& [line, mount] :
       {std::pair("0::/job/step", "sys/fs/cgroup"), {"8:pids:/job/step", "sys/fs/cgroup/pids"}}) {
    set("proc/self/cgroup", std::string("4:memory:/other\n") + line);
    const fs::path job = fs::path(mount) / "job";
    set(job / "step/pids.max", "max");
    set(job / "pids.max", "512");
    set(job / "pids.current", "100");
    EXPECT_FALSE(contains(thread_advice(folder), "pids.max"));
    set(job / "pids.current", "511");
    EXPECT_TRUE(contains(thread_advice(folder), "pids.max, which is 512"));
  }
}

TEST_F(Shortage, OfMappingsIsNotTakenForOneOfMemory) {
  set("proc/self/maps", std::string(99, '\n'));
  set("proc/sys/vm/max_map_count", "1000");
  EXPECT_EQ(memory_limit_advice(4096, folder), std::nullopt);
  set("proc/sys/vm/max_map_count", "100");
  EXPECT_TRUE(contains(memory_limit_advice(4096, folder).value(), "vm.max_map_count, which is 100"));
  EXPECT_TRUE(contains(thread_advice(folder), "vm.max_map_count"));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They cannot work within these limits.

/// For a death test: lowers a real limit, and prints what `action` then throws.
[[noreturn]] void print_error_under(int resource, rlim_t value, const std::function<void()>& action) {
  const rlimit limit{value, value};
  ::setrlimit(resource, &limit);
  try {
    action();
  } catch (...) {
    fmt::print(stderr, "{}", current_error().what());
  }
  ::_exit(0);
}

/// What this process has of the kind that is at `place` in /proc/self/statm, and 4 MiB more.
rlim_t little_more_than_now(int place) {
  std::ifstream sizes("/proc/self/statm");
  rlim_t pages = 0;
  for (int i = 0; i <= place; ++i) sizes >> pages;
  return pages * ::sysconf(_SC_PAGESIZE) + (4 << 20);
}

TEST(RealLimits, AreNamedByTheCallsThatMeetThem) {
  const auto ends = ::testing::ExitedWithCode(0);
  const auto threads = [] { require_threads(64); };
  const auto ring = [] { Ring::create({4, 2 << 20}, ""); };
  const auto string = [] { fmt::print("{}", std::string(1 << 30, 'x').back()); };
  const auto threads_as_a_user = [] {
    constexpr uid_t nobody = 65534;
    if (::getuid() != 0 || ::setuid(nobody) == 0) require_threads(64);
  };
  EXPECT_EXIT(print_error_under(RLIMIT_AS, little_more_than_now(0), threads), ends, "thread.*`ulimit -v`");
  EXPECT_EXIT(print_error_under(RLIMIT_AS, little_more_than_now(0), ring), ends, "ring.*`ulimit -v`");
  EXPECT_EXIT(print_error_under(RLIMIT_AS, little_more_than_now(0), string), ends, "out of memory.*`ulimit -v`");
  EXPECT_EXIT(print_error_under(RLIMIT_DATA, little_more_than_now(5), threads), ends, "thread.*`ulimit -d`");
  EXPECT_EXIT(print_error_under(RLIMIT_NPROC, 4, threads_as_a_user), ends, "thread.*`ulimit -u`, which is 4");
  EXPECT_EXIT(print_error_under(RLIMIT_NOFILE, 3, ring), ends, "`ulimit -n`");
}

#endif

}  // namespace
}  // namespace rasterfeed::test
