#include "common/protocol/spec_digest.h"

#include <xxhash.h>

namespace rasterfeed {

SpecDigest digest_of(StreamSpec spec) {
  // Choosing shapes is too cheap to be worth sharing.
  if (spec.as_shapes != 0) return {};
  // Equal SampleRefs of two rollouts name different edits.
  if (spec.has_edits != 0) return {};
  // The pool can copy only records of a fixed size.
  if (spec.ragged_room != 0) return {};
  spec.device_ring_gpu = {};
  spec.device_ring_bytes = 0;
  const std::string bytes = wire::encode(spec);
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

}  // namespace rasterfeed
