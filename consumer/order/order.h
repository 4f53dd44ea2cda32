#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "rasterfeed/loader.h"

/// These pure functions say which sample comes when. Stored resume states rely on them, so their results may never
/// change.
namespace rasterfeed {

std::uint64_t epoch_key(std::uint64_t seed, std::uint64_t epoch);

/// Decides the augmentation of the sample at this position.
std::uint64_t random_key(std::uint64_t seed, std::uint64_t epoch, std::uint64_t position);

/// The image of `value` under the permutation of 0 to `count - 1` that `key` selects. It stores no table.
std::uint64_t permute(std::uint64_t key, std::uint64_t count, std::uint64_t value);

/// The dataset index at each position of each epoch.
class Order {
 public:
  Order(std::int64_t samples, bool shuffle, std::vector<double> weights);

  std::int64_t at(std::uint64_t seed, std::uint64_t epoch, std::int64_t position) const;

 private:
  std::int64_t samples_;
  bool shuffle_;
  std::vector<double> cumulative_;
};

/// One rank's positions in one training step. A step takes consecutive positions of the epoch and divides them among
/// the ranks. So a single number says how far all ranks have come, and a run can resume on another number of ranks.
struct Step {
  std::int64_t begin;
  std::int64_t end;   ///< A padded step may reach past the epoch's last position.
  std::int64_t next;  ///< Where the next step starts.
};

class Batching {
 public:
  Batching(std::int64_t samples, std::int64_t batch_size, bool drop_last, Shard shard);

  /// Returns nullopt if this rank has no more batches from `position` on.
  std::optional<Step> step_at(std::int64_t position) const;
  std::int64_t batches() const;
  /// The position after this many steps from an epoch's start.
  std::int64_t position_after(std::int64_t steps) const;
  int ranks() const { return shard_.world_size; }

 private:
  std::int64_t samples_;
  std::int64_t full_step_;
  bool drop_last_;
  Shard shard_;
};

/// One batch of an epoch, before it is drawn.
struct PlannedBatch {
  std::vector<std::int64_t> indices;
  // These three decide the augmentation of the first sample.
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::int64_t first_position = 0;
  /// The epoch's position once this batch is yielded.
  std::int64_t position_after = 0;
};

/// Yields an epoch's batches in order, and then nullopt.
using BatchPlan = std::function<std::optional<PlannedBatch>()>;

}  // namespace rasterfeed
