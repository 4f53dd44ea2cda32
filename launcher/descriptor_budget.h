#pragma once

#include "common/protocol/launch_options.h"

namespace rasterfeed {

/// ZeroMQ aborts when a peer connects and no descriptor is left, so the launcher counts them before it admits anyone.
class DescriptorBudget {
 public:
  /// Construct this before the launcher opens any descriptor. It raises the soft limit, and throws if there is no room
  /// for one trainer.
  explicit DescriptorBudget(const LaunchOptions& options);

  /// `streams` of the `connections` have opened a ring.
  bool allows(std::size_t connections, std::size_t streams) const;

  /// The launcher keeps `count` more descriptors for itself from now on.
  void set_aside(int count) { for_trainers_ -= count; }

 private:
  int for_trainers_;
};

}  // namespace rasterfeed
