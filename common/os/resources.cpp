#include "common/os/resources.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <future>
#include <iterator>
#include <vector>

#include "common/base/fail.h"
#include "common/base/shortage.h"
#include "common/os/ancestors.h"
#include "common/os/thread_pool.h"

namespace rasterfeed {
namespace {

std::uint64_t nanoseconds_of(timeval time) { return time.tv_sec * 1'000'000'000ULL + time.tv_usec * 1000ULL; }

}  // namespace

int spare_descriptors(int most) {
  std::vector<Descriptor> taken;
  while (std::ssize(taken) < most) {
    Descriptor another(::eventfd(0, EFD_CLOEXEC));
    if (!another && errno != EMFILE) fail_to_make("a descriptor");
    if (!another) break;
    taken.push_back(std::move(another));
  }
  return static_cast<int>(taken.size());
}

void require_descriptors(int count) {
  if (spare_descriptors(count) < count) fail_system("too few descriptors are left; {}", descriptor_advice(EMFILE));
}

void require_threads(int count) {
  std::promise<void> finish;
  const std::shared_future<void> finished = finish.get_future();
  std::vector<std::thread> threads;
  threads.reserve(count);
  std::exception_ptr failure;
  try {
    while (std::ssize(threads) < count) threads.push_back(background_thread([finished] { finished.wait(); }));
  } catch (...) {
    failure = std::current_exception();
  }
  finish.set_value();
  for (std::thread& thread : threads) thread.join();
  if (failure) std::rethrow_exception(failure);
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) >= 0) continue;
    // open() returns the lowest free number, which is the closed stream's unless another thread has just taken it.
    Descriptor null(::open("/dev/null", O_RDWR));
    if (null.get() <= STDERR_FILENO) null.release();
  }
}

Descriptor anonymous_memory(const char* name, std::size_t bytes) {
  reserve_standard_streams();
  Descriptor memory(::memfd_create(name, MFD_CLOEXEC));
  if (!memory || ::fchmod(memory.get(), 0600) != 0) fail_to_make("shared memory");
  if (::ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0)
    fail_system("cannot make {} bytes of shared memory ({}); raise `ulimit -f`", bytes, errno_text());
  return memory;
}

ProcessUse& ProcessUse::operator+=(const ProcessUse& other) {
  cpu_ns += other.cpu_ns;
  disk_faults += other.disk_faults;
  private_bytes += other.private_bytes;
  return *this;
}

ProcessUse use_of(pid_t process) {
  const ProcessStatus status = status_of(process);
  std::uint64_t size = 0, resident = 0, shared = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> size >> resident >> shared;
  return {status.cpu_ticks * (1'000'000'000 / ::sysconf(_SC_CLK_TCK)), status.disk_faults,
          (resident - std::min(shared, resident)) * ::sysconf(_SC_PAGESIZE)};
}

ProcessUse use_of_ended_children() {
  rusage use{};
  ::getrusage(RUSAGE_CHILDREN, &use);
  return {nanoseconds_of(use.ru_utime) + nanoseconds_of(use.ru_stime), static_cast<std::uint64_t>(use.ru_majflt), 0};
}

}  // namespace rasterfeed
