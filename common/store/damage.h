#pragma once

#include "rasterfeed/error.h"

namespace rasterfeed {

/// A store's files are wrong, and building it again cures that. Other system errors leave the store blameless.
struct StoreDamaged : Error {
  explicit StoreDamaged(const std::string& message) : Error(ErrorKind::system, message) {}
};

}  // namespace rasterfeed
