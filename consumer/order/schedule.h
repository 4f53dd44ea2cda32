#pragma once

#include "consumer/order/order.h"
#include "consumer/order/progress.h"
#include "consumer/order/scene_windows.h"

namespace rasterfeed {

/// Which indices this rank gets in each batch of each epoch of a loader's own order. It starts no process.
class Schedule {
 public:
  Schedule(const std::shared_ptr<const Dataset::Impl>& dataset, const LoaderOptions& options,
           std::vector<double> weights);
  /// For any `samples` indices. Only `shuffle_window` needs the dataset behind them, which may otherwise be null.
  Schedule(std::int64_t samples, std::shared_ptr<const Dataset::Impl> dataset, const LoaderOptions& options,
           std::vector<double> weights);

  /// Throws if `shuffle_window` is out of range, or does not go with the other options.
  static std::int64_t checked_window(const LoaderOptions& options, bool weighted);
  /// The `order` of a resume state.
  static std::string order_name(const LoaderOptions& options, bool weighted);

  std::int64_t batches() const { return batching_.batches(); }

  /// For a caller that knows its ranks only from the environment. Throws if the order is random, and nobody divides it
  /// among the ranks that the environment tells of.
  OtherRanks other_ranks() const;

  /// Begins the progress's next epoch.
  Progress::Place begin(Progress& progress, OtherRanks others, std::int64_t skipped = 0) const {
    return progress.begin(batching_, others, skipped);
  }
  /// The batches from a place to the end of its epoch. The schedule must outlive the result.
  BatchPlan plan(const ResumeState& from) const;

 private:
  std::int64_t samples_;
  std::shared_ptr<const Dataset::Impl> dataset_;
  bool ranks_share_order_;
  std::int64_t window_;
  std::vector<SceneWindows::Run> scene_runs_;
  Order order_;
  Batching batching_;
};

/// The batches of a caller's own indices, of which the first has the number `first_batch` in its epoch.
BatchPlan plan_of(Loader::NextIndices next_indices, std::uint64_t seed, std::uint64_t epoch, std::int64_t first_batch);

}  // namespace rasterfeed
