#pragma once

#include <chrono>
#include <cstdint>

namespace rasterfeed {

/// On a clock that all processes of a host share, and that never steps back.
inline std::uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace rasterfeed
