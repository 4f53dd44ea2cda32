#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rasterfeed/error.h"

namespace rasterfeed {

/// What it takes to run a user's sampler again, up to the same batch.
struct SamplerState {
  std::optional<std::string> generator;  ///< The sampler's random state at the epoch's start. Only Python reads it.
  std::optional<std::int64_t> epoch;     ///< The sampler's own number for the epoch, if it keeps one.
  int rank = 0;
  int world_size = 1;
  std::uint32_t checksum = 0;  ///< The CRC-32 of the indices yielded to this rank.
  bool finished = false;
};

/// A place in a loader's stream of epochs. It is a stored format, which docs/formats.md specifies.
///
/// Version 2 has exactly the keys of version 1, and they never change during a loader's life. That is because
/// torch.distributed.checkpoint loads the keys of a new loader's state, and fails if a checkpoint lacks one.
struct RASTERFEED_API ResumeState {
  static constexpr int version = 2;
  static constexpr std::string_view sampler_order = "sampler";

  std::string to_json() const;
  static ResumeState from_json(std::string_view text);

  std::string order;
  std::int64_t samples = 0;
  std::optional<std::uint64_t> seed;  ///< Absent until a seed is chosen, and with a sampler that needs none.
  std::uint64_t epoch = 0;
  std::int64_t position = 0;            ///< The samples yielded to all ranks, or with a sampler this rank's batches.
  std::optional<SamplerState> sampler;  ///< Present exactly if `order` is `sampler_order`.
  std::string fingerprint;              ///< Empty in version 1.
};

/// 0 for no weights. The last bits of a weight play no part, since two machines may round them differently.
RASTERFEED_API std::uint64_t hash_weights(std::span<const double> weights);

/// A state's fingerprint, from Dataset::fingerprint() and hash_weights().
RASTERFEED_API std::string fingerprint_text(std::uint64_t samples, std::uint64_t weights);

/// Throws unless `saved` comes from a loader with the samples, the order and the weights of `own`.
void require_same_stream(const ResumeState& saved, const ResumeState& own);

}  // namespace rasterfeed
