#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "rasterfeed/error.h"

namespace rasterfeed {

/// How far the ego is moved from its recorded pose: in metres to its left and ahead, and in radians.
struct Offset {
  double lateral = 0;
  double longitudinal = 0;
  double yaw = 0;

  bool operator==(const Offset&) const = default;
};

/// Returns a perturbed sample's offset. `random_key` is 64 random bits, which follow from the loader's seed, the epoch
/// and the sample's position in it. The loader calls it in the samples' order, in advance, from Epoch::next().
using OffsetGenerator = std::function<Offset(std::uint64_t random_key)>;

/// These two generators depend only on the key, so a resumed epoch repeats their offsets.
RASTERFEED_API OffsetGenerator gaussian_offsets(Offset mean, Offset deviation, std::uint64_t seed = 0);
RASTERFEED_API OffsetGenerator uniform_offsets(Offset low, Offset high);
/// Returns these offsets in order, and throws once they are used up.
RASTERFEED_API OffsetGenerator replayed_offsets(std::vector<Offset> offsets);

/// l5kit's AckermanPerturbation. It moves the ego's present pose, and replaces its future with a drivable way back to
/// the recorded path. As in l5kit, a Lyft sample whose scene ends before its future does is left as it is.
struct Perturbation {
  OffsetGenerator offsets = {};
  double probability = 1;
  /// If the recorded future is shorter than this many metres, only the longitudinal offset is used.
  double min_displacement = 0;
};

}  // namespace rasterfeed
