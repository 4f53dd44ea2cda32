#pragma once

#include "rasterfeed/config.h"

namespace rasterfeed {

/// The stores that are built only for those who need them. common/store/features.h and details.h say what they hold.
struct StoreNeeds {
  bool features = false;
  bool details = false;

  StoreNeeds operator|(StoreNeeds other) const { return {features || other.features, details || other.details}; }
  bool operator==(const StoreNeeds&) const = default;
};

/// What every stream of this config needs. A loader's keys may need more.
StoreNeeds store_needs(const Config& config);

}  // namespace rasterfeed
