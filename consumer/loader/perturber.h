#pragma once

#include "consumer/dataset/dataset_impl.h"
#include "consumer/order/order.h"

namespace rasterfeed {

/// Chooses which samples of one epoch are perturbed, and by what offset.
class Perturber {
 public:
  /// Copies the dataset's perturbations as they are now, and throws if one is invalid.
  explicit Perturber(const Dataset::Impl& dataset);

  /// Adds an entry for each of the batch's samples that has none yet, unless the dataset perturbs nothing.
  void choose(const PlannedBatch& batch, std::vector<SamplePerturbation>& chosen) const;

 private:
  const Dataset::Impl& dataset_;
  /// For each listed source, or empty. Sources that share a perturbation share its copy.
  std::vector<std::shared_ptr<const Perturbation>> perturbations_;
};

}  // namespace rasterfeed
