#pragma once

#include <chrono>

#include "consumer/dataset/open_source.h"

namespace rasterfeed {

/// Decides whether a renderer failed because of a damaged store, and repairs the store if so.
class StoreWatch {
 public:
  explicit StoreWatch(std::vector<std::shared_ptr<const OpenSource>> sources);

  /// Rebuilds the stores that are damaged or gone. Returns true if any store has been rebuilt since the last call, by
  /// any process. Renderers must then open the stores anew, and the sample is worth another try.
  bool repair(const Error& failure, const std::function<void()>& while_waiting);

  /// Call this when samples arrive. Without any, repair() gives up on a disk that corrupts one store after another.
  void note_progress() { repairs_in_a_row_ = 0; }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<fs::file_time_type> build_times() const;

  std::vector<std::shared_ptr<const OpenSource>> sources_;  ///< One for each distinct set of stores.
  std::vector<fs::file_time_type> seen_;
  int repairs_in_a_row_ = 0;
  Clock::time_point last_check_;
  std::string unrelated_failure_;  ///< The last failure for which no store was found damaged.
};

}  // namespace rasterfeed
