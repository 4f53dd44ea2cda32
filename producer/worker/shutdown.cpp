#include "producer/worker/shutdown.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "common/base/shortage.h"
#include "common/os/process.h"
#include "common/os/thread_pool.h"

namespace rasterfeed {
namespace {

std::atomic<bool> finishes_jobs = false;
std::atomic<bool> is_ending = false;
std::atomic<int> running_jobs = 0;

void finish_running_jobs() {
  constexpr int most_ms = 2000;
  is_ending = true;
  for (int waited = 0; finishes_jobs && running_jobs > 0 && waited < most_ms; ++waited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// `signals` is a signalfd for the blocked signals in `set`, or -1.
[[noreturn]] void await_end(int signals, const sigset_t& set) {
  std::array<pollfd, 2> watched = {
      {{.fd = parent_socket_fd, .events = POLLRDHUP, .revents = 0}, {.fd = signals, .events = POLLIN, .revents = 0}}};
  while (::poll(watched.data(), watched.size(), -1) <= 0) {
  }
  finish_running_jobs();
  // A signal is still pending, and now ends the process. That tells the launcher that the cause was external.
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  ::_exit(0);
}

}  // namespace

void end_with_launcher(bool uses_gpu) {
  finishes_jobs = uses_gpu;
  // A stopped process cannot watch a socket, so the kernel kills or wakes it. It does so when the thread that started
  // us ends, which is the launcher's main one.
  ::prctl(PR_SET_PDEATHSIG, uses_gpu ? SIGCONT : SIGKILL);
  sigset_t set;
  sigemptyset(&set);
  int signals = -1;
  if (uses_gpu) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&set, signal);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    signals = ::signalfd(-1, &set, SFD_CLOEXEC);
    if (signals < 0) fail_to_make("a signalfd");
  }
  background_thread([signals, set] { await_end(signals, set); }).detach();
}

RunningJob::RunningJob() {
  ++running_jobs;
  if (!is_ending) return;
  --running_jobs;
  while (true) ::pause();
}

RunningJob::~RunningJob() { --running_jobs; }

void finish_and_exit(int status) {
  finish_running_jobs();
  ::_exit(status);
}

}  // namespace rasterfeed
