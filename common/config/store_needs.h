#pragma once

namespace rasterfeed {

/// The stores that are built only for those who need them. common/store/features.h and details.h say what they hold.
struct StoreNeeds {
  bool features = false;
  bool details = false;

  StoreNeeds operator|(StoreNeeds other) const { return {features || other.features, details || other.details}; }
  bool operator==(const StoreNeeds&) const = default;
};

}  // namespace rasterfeed
