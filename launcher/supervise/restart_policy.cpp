#include "launcher/supervise/restart_policy.h"

#include <csignal>

namespace rasterfeed {
namespace {

constexpr int most_failures = 3;
constexpr std::size_t most_ends_a_renderer = 10;

/// Such an end says nothing about the samples, or about whether the next renderer can work.
bool came_from_outside(EndCause cause) {
  return cause == EndCause::killed || cause == EndCause::stopped || cause == EndCause::not_reading ||
         cause == EndCause::lost_sockets;
}

}  // namespace

EndCause cause_of(const ProcessExit& exit) {
  if (exit.kind != ProcessExit::Kind::signalled) return EndCause::exited;
  const bool was_sent = exit.code == SIGKILL || exit.code == SIGTERM || exit.code == SIGHUP || exit.code == SIGINT;
  return was_sent ? EndCause::killed : EndCause::crashed;
}

RestartDecision decide_restart(const RendererEnd& end, const RestartHistory& history) {
  const bool from_outside = came_from_outside(end.cause);
  // A broken driver crashes or hangs on any sample. So where another kind can take over, the renderer is suspected
  // too, and not only the samples that it held.
  const bool own_fault =
      end.stuck || end.cause == EndCause::gave_up || (!from_outside && (!end.was_ready || history.has_fallback));
  const int failures = history.failures + (own_fault ? 1 : 0);

  // If the very first renderer cannot start, the next will not either. Only a crash may have been chance.
  const bool never_starts = !history.any_was_ready && end.cause != EndCause::crashed;
  // Falling back is better than failing a sample, and than piling up processes that cannot be killed.
  const bool prefers_fallback = history.has_fallback && (end.held_last_try || end.stuck);
  // The kernel may kill every new renderer for lack of memory, which is no fault of theirs.
  const bool none_survives = history.ends + 1 >= most_ends_a_renderer * history.renderers;
  const bool give_up = none_survives || (own_fault && (never_starts || prefers_fallback || failures >= most_failures));
  return {.restart = !give_up, .blame_samples = !give_up && !from_outside, .failures = failures};
}

}  // namespace rasterfeed
