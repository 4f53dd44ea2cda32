#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>

namespace rasterfeed {

/// Long steps call this often, from any thread. It shows those who wait for the store that its builder is not stuck.
/// It throws after `abandon`, so that the build's files are cleaned away.
void note_progress();
/// How often note_progress has been called.
std::uint64_t progress_count();
/// Says that whoever asked for the store has gone. A signal handler may call it.
void abandon();

/// Logs a line once this object has lived for two seconds, so a step that is quick or fails at once prints nothing.
class NoticeIfSlow {
 public:
  explicit NoticeIfSlow(std::string line);
  ~NoticeIfSlow();

 private:
  std::promise<void> ended_;
  std::thread waiter_;
};

/// Shows how far a long step has come: as a bar on a terminal, and otherwise as a line for each tenth.
class ProgressBar {
 public:
  ProgressBar(std::string title, std::uint64_t total);
  ~ProgressBar();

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
