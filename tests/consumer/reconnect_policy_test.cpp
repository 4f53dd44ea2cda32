#include "consumer/feed/reconnect_policy.h"

#include <gtest/gtest.h>

namespace rasterfeed::test {
namespace {

TEST(ReconnectPolicy, FollowsItsTable) {
  using enum LinkLoss;
  using enum Reconnect;
  const auto own = [](int losses, int slow_losses = 0) { return LinkHistory{true, true, losses, slow_losses, 60}; };
  const auto attached = [](int losses, int slow_losses = 0) {
    return LinkHistory{false, true, losses, slow_losses, 60};
  };
  const auto never_attached = [](int losses) { return LinkHistory{false, false, losses, 0, 60}; };
  const struct {
    const char* name;
    LinkLoss loss;
    LinkHistory history;
    Reconnect wanted;
  } rows[] = {
      {"an own launcher is started again", gone, own(9), start_another},
      {"but not for ever", gone, own(10), give_up},
      {"a silent one too", silent, own(2, 2), start_another},
      {"but less often", silent, own(3, 3), give_up},
      {"a serve is awaited for the time-out", gone, attached(600), attach_again},
      {"and no longer", gone, attached(601), give_up},
      {"a silent serve has had its time-out", silent, attached(1, 1), give_up},
      {"a serve may make its sockets again", unreachable, attached(50, 2), attach_again},
      {"but not be out of reach for ever", unreachable, attached(3, 3), give_up},
      {"a serve that was never seen gets three seconds", gone, never_attached(30), attach_again},
      {"and no more", gone, never_attached(31), give_up},
  };
  for (const auto& row : rows) EXPECT_EQ(decide_reconnect(row.loss, row.history), row.wanted) << row.name;
}

}  // namespace
}  // namespace rasterfeed::test
