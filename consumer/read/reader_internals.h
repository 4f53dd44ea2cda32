#pragma once

#include <functional>

#include "consumer/order/order.h"
#include "rasterfeed/sample_reader.h"

namespace rasterfeed {

/// What the Python module needs beyond the public API. This header is not installed.
struct RASTERFEED_API ReaderInternals {
  /// SampleReader::read() in two steps, for a batch at any place in an epoch. This one only copies the dataset's
  /// perturbations, so it is the one that needs the GIL. The function that it returns makes the batch.
  /// `as_batches` says that the caller collects samples into batches, so a batch's worth of memory should be reused.
  static std::function<Batch()> prepare(const SampleReader& reader, PlannedBatch planned, bool as_batches);

  /// The keys that the dataset's samples have by default, and those of `more` that they can have. Empty if that
  /// adds none, because naming a key can make a loader open a further store.
  static std::vector<std::string> usual_keys_with(const Dataset& dataset, const std::vector<std::string>& more);
  /// The keys that stay on the CPU in a batch for a GPU.
  static std::vector<std::string> host_keys(const Dataset& dataset);
};

}  // namespace rasterfeed
