#include "common/os/bus_errors.h"

#include <pthread.h>

#include <atomic>
#include <csetjmp>
#include <csignal>

namespace rasterfeed {
namespace {

thread_local sigjmp_buf* volatile way_out = nullptr;
struct sigaction programs_action {};
std::atomic<bool> was_passed_on = false;

void on_bus_error(int, siginfo_t* info, void*) {
  if (way_out != nullptr) siglongjmp(*way_out, 1);
  // The program's handler may hand the signal back to the one that it replaced, which may be this one.
  if (was_passed_on.exchange(true)) {
    std::signal(SIGBUS, SIG_DFL);
  } else {
    ::sigaction(SIGBUS, &programs_action, nullptr);
  }
  // A fault repeats by itself when this returns. A signal that was sent does not.
  if (info->si_code <= 0) std::raise(SIGBUS);
}

/// Others set their handlers at any time, as torch does in each of its workers, so every call checks.
void take_bus_errors() {
  struct sigaction action {};
  ::sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction == on_bus_error) return;
  programs_action = action;
  was_passed_on = false;
  action = {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

bool survives_bus_errors(const std::function<void()>& work) {
  take_bus_errors();
  struct Restore {
    ~Restore() { way_out = outer; }
    sigjmp_buf* outer = way_out;
  } const restore;
  sigjmp_buf here;
  // Saving the signal mask would cost a system call each time, so the mask is mended only after a jump.
  if (sigsetjmp(here, 0) != 0) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGBUS);
    ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
    return false;
  }
  way_out = &here;
  work();
  return true;
}

}  // namespace rasterfeed
