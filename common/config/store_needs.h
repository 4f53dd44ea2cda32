#pragma once

namespace rasterfeed {

/// Which optional stores to build. common/store/features.h and details.h say what they hold.
struct StoreNeeds {
  bool features = false;
  bool details = false;

  StoreNeeds operator|(StoreNeeds other) const { return {features || other.features, details || other.details}; }
  bool operator==(const StoreNeeds&) const = default;
};

}  // namespace rasterfeed
