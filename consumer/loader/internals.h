#pragma once

#include <exception>

#include "consumer/order/progress.h"
#include "rasterfeed/loader.h"

namespace rasterfeed {

/// One result of an epoch: a batch, or the error that replaces it.
struct BatchOrError {
  std::optional<Batch> batch;
  std::exception_ptr error;
};

/// What the Python module needs beyond the public API. A Python loader keeps its Progress outside the C++ loader, so
/// that it outlasts a fork, a pickle and close(). This header is not installed.
struct RASTERFEED_API LoaderInternals {
  static std::string order_name(const LoaderOptions& options, bool weighted);

  static std::int64_t count_batches(std::int64_t samples, const LoaderOptions& options);

  /// Begins the progress's next epoch over `samples` indices, without drawing anything. It lists the batches from the
  /// place on, which lies after the first `skipped`. Without `skipped`, it lists them from the very first. Only
  /// `shuffle_window` needs the `dataset` behind the indices, which may otherwise be null.
  static std::pair<Progress::Place, BatchPlan> plan(std::int64_t samples, const Dataset* dataset, LoaderOptions options,
                                                    Progress& progress, OtherRanks others,
                                                    std::optional<std::int64_t> skipped);
  /// The batches of a user's sampler from a place on. `next_indices` must be at that place too.
  static BatchPlan sampled_plan(const ResumeState& place, int rank, Loader::NextIndices next_indices);

  /// Begins the progress's next epoch in the loader's own order, without its first `skipped` batches.
  static Epoch epoch(Loader& loader, Progress& progress, OtherRanks others, std::int64_t skipped);
  /// Goes on from a place that Progress::begin_sampled() returned. `next_indices` must be at that place too.
  static Epoch sampled_epoch(Loader& loader, Progress::Place place, int rank, Loader::NextIndices next_indices);

  /// Epoch::next() in two steps, for a caller who can be interrupted between getting a batch and using it. take()
  /// returns the next result, and calls `before_taking` once the wait for it is over. count() moves the place past that
  /// result. Without a count(), the next take() draws the same batch again.
  static std::optional<BatchOrError> take(Epoch& epoch, const std::function<void()>& before_taking);
  static void count(Epoch& epoch);
  /// Whether the epoch's last batch is counted. This is known only if the loader prefetches at least one batch.
  static bool has_given_all(const Epoch& epoch);
};

}  // namespace rasterfeed
