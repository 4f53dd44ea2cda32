#pragma once

#include <memory>

#include "rasterfeed/perturbation.h"

namespace rasterfeed::python {

/// What one Python dataset shares with its native samples. Python sets the values before each epoch.
struct SharedPerturbation {
  std::shared_ptr<Perturbation> values = std::make_shared<Perturbation>(Perturbation{.probability = 0});
};

}  // namespace rasterfeed::python
