#include "producer/sources/store/progress.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "common/base/fail.h"
#include "common/base/log.h"
#include "common/os/thread_pool.h"

namespace rasterfeed {
namespace {

constexpr std::chrono::milliseconds notice_delay(2000);
constexpr std::chrono::milliseconds progress_delay(2200);

std::atomic<bool> abandoned = false;
std::atomic<std::uint64_t> steps_done = 0;

}  // namespace

void abandon() { abandoned = true; }

std::uint64_t progress_count() { return steps_done.load(std::memory_order_relaxed); }

void note_progress() {
  steps_done.fetch_add(1, std::memory_order_relaxed);
  if (abandoned) fail_system("the store's build was interrupted");
}

NoticeIfSlow::NoticeIfSlow(std::string line)
    : waiter_(background_thread([line = std::move(line), ended = ended_.get_future().share()] {
        if (ended.wait_for(notice_delay) == std::future_status::timeout) log::info("{}", line);
      })) {}

NoticeIfSlow::~NoticeIfSlow() {
  ended_.set_value();
  waiter_.join();
}

ProgressBar::ProgressBar(std::string title, std::uint64_t total)
    : title_(std::move(title)),
      total_(total),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && log::shows(log::Level::info)) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputc('\n', stderr);
}

void ProgressBar::reach(std::uint64_t done) {
  using namespace std::chrono_literals;
  note_progress();
  const auto now = Clock::now();
  if (now - start_ < progress_delay) return;
  const double share = total_ == 0 ? 1 : static_cast<double>(done) / static_cast<double>(total_);
  const double seconds_left = std::chrono::duration<double>(now - start_).count() * (1 - share) / std::max(share, 1e-9);
  if (on_terminal_ && (now - drawn_at_ > 100ms || done == total_)) {
    constexpr int width = 30;
    fmt::print(stderr, "\r{} [{:<{}}] {:3.0f}%, {:.0f} s left \x1b[K", title_,
               std::string(static_cast<std::size_t>(share * width), '#'), width, share * 100, seconds_left);
    drawn_ = true;
    drawn_at_ = now;
  } else if (!on_terminal_ && static_cast<int>(share * 10) > logged_tenths_) {
    logged_tenths_ = static_cast<int>(share * 10);
    log::info("{}: {:.0f}%, {:.0f} s left", title_, share * 100, seconds_left);
  }
}

}  // namespace rasterfeed
