#pragma once

#include <memory>

#include "rasterfeed/perturbation.h"

namespace rasterfeed::python {

/// What one Python dataset shares with its native samples. Python sets the values before each epoch.
struct SharedPerturbation {
  std::shared_ptr<Perturbation> values = std::make_shared<Perturbation>(Perturbation{.probability = 0});
  /// The numbers of the user's generators. Each lives for as long as `values`, or an epoch's copy of them, asks it.
  std::vector<std::weak_ptr<const std::uint64_t>> generators;
};

}  // namespace rasterfeed::python
