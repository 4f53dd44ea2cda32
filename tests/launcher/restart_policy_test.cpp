#include "launcher/supervise/restart_policy.h"

#include <gtest/gtest.h>

#include <csignal>

namespace rasterfeed::test {
namespace {

TEST(RestartPolicy, TellsSignalsThatWereSentFromCrashes) {
  for (const int signal : {SIGKILL, SIGTERM, SIGHUP, SIGINT})
    EXPECT_EQ(cause_of({ProcessExit::Kind::signalled, signal}), EndCause::killed);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT})
    EXPECT_EQ(cause_of({ProcessExit::Kind::signalled, signal}), EndCause::crashed);
  EXPECT_EQ(cause_of({ProcessExit::Kind::exited, SIGKILL}), EndCause::exited);
}

TEST(RestartPolicy, FollowsItsTable) {
  using enum EndCause;
  const auto restart = [](int failures) { return RestartDecision{true, false, failures}; };
  const auto blame = [](int failures) { return RestartDecision{true, true, failures}; };
  const auto give_up = [](int failures) { return RestartDecision{false, false, failures}; };
  const auto starting = [](EndCause cause) { return RendererEnd{.cause = cause, .was_ready = false}; };
  const RestartHistory first{.any_was_ready = false};
  const RestartHistory fallback{.has_fallback = true};
  const struct {
    const char* name;
    RendererEnd end;
    RestartHistory history;
    RestartDecision wanted;
  } rows[] = {
      {"a kill is nobody's fault", {killed}, {.failures = 2}, restart(2)},
      {"nor is a stop", {stopped}, fallback, restart(0)},
      {"nor is a full socket", {not_reading}, fallback, restart(0)},
      {"nor is a cleaner of /tmp", starting(lost_sockets), first, restart(0)},
      {"nor is a kill of the first renderer", starting(killed), first, restart(0)},
      {"a crash is the samples'", {crashed}, {.failures = 2}, blame(2)},
      {"so is an exit", {exited}, {}, blame(0)},
      {"so is silence", {silent}, {}, blame(0)},
      {"so is a wrong answer", {broke_protocol}, {}, blame(0)},
      {"a sample's last try fails it", {.cause = crashed, .held_last_try = true}, {}, blame(0)},
      {"giving up counts against both", {gave_up}, {}, blame(1)},
      {"three failures are the end", {gave_up}, {.failures = 2}, give_up(3)},
      {"a failed start counts", starting(exited), {.failures = 1}, blame(2)},
      {"three failed starts are the end", starting(crashed), {.failures = 2}, give_up(3)},
      {"the first start's exit is believed", starting(exited), first, give_up(1)},
      {"and its own account", starting(gave_up), first, give_up(1)},
      {"and its silence", starting(silent), first, give_up(1)},
      {"but its crash may be chance", starting(crashed), first, blame(1)},
      {"with a fallback, a crash counts", {crashed}, fallback, blame(1)},
      {"with a fallback, no sample fails", {.cause = silent, .held_last_try = true}, fallback, give_up(1)},
      {"a kill is no reason to fall back", {.cause = killed, .held_last_try = true}, fallback, restart(0)},
      {"a stuck process counts", {.cause = silent, .stuck = true}, {}, blame(1)},
      {"three stuck ones are the end", {.cause = stopped, .stuck = true}, {.failures = 2}, give_up(3)},
      {"with a fallback, one is", {.cause = silent, .stuck = true}, fallback, give_up(1)},
      {"nineteen kills of two starting renderers", starting(killed), {.ends = 18, .renderers = 2}, restart(0)},
      {"twenty are the end", starting(killed), {.ends = 19, .renderers = 2}, give_up(0)},
  };
  for (const auto& row : rows) EXPECT_EQ(decide_restart(row.end, row.history), row.wanted) << row.name;
}

}  // namespace
}  // namespace rasterfeed::test
