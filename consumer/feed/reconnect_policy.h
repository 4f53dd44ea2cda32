#pragma once

#include <chrono>

/// What a feed does when it has lost its launcher, as a pure function of how it was lost and of earlier losses.
namespace rasterfeed {

enum class LinkLoss {
  gone,         ///< The launcher is not running, or a signal stopped it and we then ended it.
  silent,       ///< The launcher gave no answer for the whole time-out.
  unreachable,  ///< The launcher answers on its side socket, but its control socket does not connect.
};

struct LinkHistory {
  bool is_own = true;       ///< The feed starts its launcher, and does not attach to a `rasterfeed serve`.
  bool was_linked = false;  ///< Since the feed started, or last failed.
  int losses = 0;           ///< Consecutive losses, including this one.
  int slow_losses = 0;      ///< The losses that were not `gone`, and so took long to notice.
  int timeout_s = 0;
};

enum class Reconnect { start_another, attach_again, give_up };

/// The pause before each new try to attach.
inline constexpr std::chrono::milliseconds attach_pause{100};

constexpr Reconnect decide_reconnect(LinkLoss loss, const LinkHistory& history) {
  constexpr int most_starts = 10;
  constexpr int most_slow_losses = 3;
  if (history.slow_losses >= most_slow_losses) return Reconnect::give_up;
  if (history.is_own) return history.losses < most_starts ? Reconnect::start_another : Reconnect::give_up;
  if (loss == LinkLoss::silent) return Reconnect::give_up;
  // A launcher that was never seen may have been started together with the trainer, but more likely the path is wrong.
  const std::chrono::seconds patience(history.was_linked ? history.timeout_s : 3);
  return history.losses * attach_pause <= patience ? Reconnect::attach_again : Reconnect::give_up;
}

}  // namespace rasterfeed
