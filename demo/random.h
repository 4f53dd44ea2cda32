#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/base/random.h"

namespace rasterfeed::demo {

/// SplitMix64. The standard distributions would give another town with each standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() { return mix(std::exchange(state_, state_ + mix_increment)); }

  double between(double low, double high) { return low + (high - low) * fraction_of(next()); }
  bool chance(double probability) { return between(0, 1) < probability; }
  std::size_t below(std::size_t count) { return next() % count; }

 private:
  std::uint64_t state_;
};

}  // namespace rasterfeed::demo
