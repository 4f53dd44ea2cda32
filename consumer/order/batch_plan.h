#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace rasterfeed {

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
