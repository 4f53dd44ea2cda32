#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "common/os/cores.h"
#include "common/os/thread_pool.h"
#include "producer/sources/store/progress.h"

namespace rasterfeed {

/// Runs `make(0)` to `make(count - 1)` on all cores, and gives the results to `take` in order. It works in waves, so
/// memory does not grow with `count`; one wave is taken while the next is made.
template <typename Make, typename Take>
void make_in_order(const std::string& title, std::size_t count, const Make& make, const Take& take) {
  constexpr int most_threads = 64;
  const int threads =
      count <= 1 ? 1 : static_cast<int>(std::min<std::size_t>(count, std::min(usable_cores(), most_threads)));
  const std::size_t wave = 2 * threads;
  ThreadPool pool(threads - 1);
  ProgressBar progress(title, count);
  std::vector<decltype(make(0))> made;
  std::atomic<std::size_t> failed_task = SIZE_MAX;
  for (std::size_t first = 0; first < count || !made.empty(); first += wave) {
    const auto finished = std::move(made);
    made = decltype(made)(first < count ? std::min(wave, count - first) : 0);
    pool.for_each(made.size() + 1, [&](std::size_t task) {
      // Only the earliest failure is reported, and the later tasks might each wait for a time-out.
      if (task > failed_task) return;
      try {
        if (task > 0) made[task - 1] = make(first + task - 1);
        if (task == 0) std::ranges::for_each(finished, take);
      } catch (...) {
        failed_task = task;
        throw;
      }
    });
    progress.reach(std::min(first + wave, count));
  }
}

}  // namespace rasterfeed
