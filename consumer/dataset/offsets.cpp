// Resumed epochs repeat these random offsets, so their arithmetic may never change.
#include <atomic>
#include <cmath>
#include <memory>
#include <numbers>

#include "common/base/fail.h"
#include "common/base/random.h"
#include "rasterfeed/perturbation.h"

namespace rasterfeed {
namespace {

/// Makes each of an offset's three values from those of `a` and `b`, and its own number.
template <typename Combine>
Offset combined(const Offset& a, const Offset& b, const Combine& combine) {
  return {combine(a.lateral, b.lateral, 0), combine(a.longitudinal, b.longitudinal, 1), combine(a.yaw, b.yaw, 2)};
}

}  // namespace

OffsetGenerator gaussian_offsets(Offset mean, Offset deviation, std::uint64_t seed) {
  return [=](std::uint64_t random_key) {
    const std::uint64_t key = random_key ^ mix(seed);
    return combined(mean, deviation, [key](double middle, double spread, std::uint64_t value) {
      // Box and Muller's transform. The standard library's distributions differ from one version to another.
      const double radius = std::sqrt(-2 * std::log(1 - uniform(key, 2 * value)));
      return middle + spread * radius * std::cos(2 * std::numbers::pi * uniform(key, 2 * value + 1));
    });
  };
}

OffsetGenerator uniform_offsets(Offset low, Offset high) {
  return [=](std::uint64_t key) {
    return combined(low, high, [key](double from, double to, std::uint64_t value) {
      return from + (to - from) * uniform(key, value);
    });
  };
}

OffsetGenerator replayed_offsets(std::vector<Offset> offsets) {
  // Each epoch has a copy of the generator, and all copies share one position in the list.
  return [values = std::make_shared<const std::vector<Offset>>(std::move(offsets)),
          taken = std::make_shared<std::atomic<std::size_t>>()](std::uint64_t) {
    const std::size_t next = (*taken)++;
    if (next >= values->size()) {
      fail(ErrorKind::index, "all {} replayed offsets are used up; give one for each perturbed sample", values->size());
    }
    return (*values)[next];
  };
}

}  // namespace rasterfeed
