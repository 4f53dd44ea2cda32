#pragma once

#include "rasterfeed/error.h"

namespace rasterfeed {

/// A store's files are corrupt, and rebuilding the store fixes that. Other system errors are not the store's fault.
struct StoreDamaged : Error {
  explicit StoreDamaged(const std::string& message) : Error(ErrorKind::system, message) {}
};

}  // namespace rasterfeed
