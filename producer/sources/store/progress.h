#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <string>

namespace rasterfeed {

/// Throws if whoever asked for the store has gone. Long steps call it often, so that their files are cleaned away.
void stop_if_abandoned();
void abandon();

/// Logs a line if it lives for some seconds. A step that fails at once then leaves only its error.
class NoticeIfSlow {
 public:
  explicit NoticeIfSlow(std::string line);
  ~NoticeIfSlow() { ended_.set_value(); }

 private:
  std::promise<void> ended_;
  std::future<void> waiter_;
};

/// For a long step, a bar on a terminal; in a log, a line for each tenth.
class Progress {
 public:
  Progress(std::string title, std::uint64_t total);
  ~Progress();

  void reach(std::uint64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  std::uint64_t total_;
  bool on_terminal_;
  bool drawn_ = false;
  int logged_tenths_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_;
};

}  // namespace rasterfeed
