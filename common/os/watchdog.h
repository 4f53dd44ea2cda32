#pragma once

#include <algorithm>
#include <chrono>

namespace rasterfeed {

/// Measures how long a waiting loop has seen no sign of life. The loop must call `expired` several times a second.
///
/// A longer gap between two calls means that this process did not run either, as in a suspended job. Such a gap counts
/// for little, so that the process that is waited for gets its full time after both have resumed.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::milliseconds limit) : limit_(limit) {}

  void reset() { waited_ = {}; }

  bool expired() {
    constexpr Clock::duration longest_gap = std::chrono::milliseconds(250);
    const Clock::time_point now = Clock::now();
    waited_ += std::min(now - last_call_, longest_gap);
    last_call_ = now;
    return waited_ >= limit_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::duration limit_;
  Clock::duration waited_{};
  Clock::time_point last_call_ = Clock::now();
};

}  // namespace rasterfeed
