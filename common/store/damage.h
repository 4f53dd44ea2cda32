#pragma once

#include "rasterfeed/error.h"

namespace rasterfeed {

/// Stored files are corrupt or gone. Other system errors are not the files' fault.
struct Damaged : Error {
  explicit Damaged(const std::string& message) : Error(ErrorKind::system, message) {}
};

/// The files lie in the cache, so building the store again fixes them. Own logs and prepared datasets are never
/// rebuilt.
struct StoreDamaged : Damaged {
  using Damaged::Damaged;
};

}  // namespace rasterfeed
