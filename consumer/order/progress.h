#pragma once

#include <memory>

#include "consumer/order/order.h"
#include "consumer/order/resume_state.h"

namespace rasterfeed {

/// Whether other ranks divide a random order with this one, so that all must be at the same epoch.
enum class OtherRanks {
  none,
  checked,    ///< The caller compares its epoch with the other ranks'.
  unchecked,  ///< The caller cannot ask the other ranks.
};

/// How far a loader has come, and which epoch is next. The C++ and the Python loader both follow these rules.
///
/// A *place* is an epoch and a position in it. Until an epoch begins, the progress's place is where the next one will
/// start. An epoch that begins gets a place of its own, which it moves on with each batch that it yields, and which is
/// the progress's place until another epoch begins or is chosen. So an older epoch that still runs cannot disturb the
/// state. It does no locking.
class RASTERFEED_API Progress {
 public:
  using Place = std::shared_ptr<ResumeState>;

  Progress(std::string order, std::int64_t samples);
  /// Rebuilds a Progress from the values of its three accessors, for example in another process.
  Progress(ResumeState place, bool has_begun, bool epoch_was_chosen);

  const ResumeState& place() const { return *place_; }
  bool has_begun() const { return has_begun_; }
  bool epoch_was_chosen() const { return epoch_was_chosen_; }

  void set_seed(std::uint64_t seed) { place_->seed = seed; }
  /// Sets the next epoch's number. A loaded position is preserved if it lies within that epoch.
  void set_epoch(std::uint64_t epoch);

  std::string save(std::string fingerprint) const;
  /// Throws, and changes nothing, if the state is damaged or another stream's.
  void load(std::string_view state, std::string fingerprint);

  /// Begins an epoch in the loader's own order, no earlier than after its first `skipped` batches.
  Place begin(const Batching& batching, OtherRanks others, std::int64_t skipped);
  /// Begins an epoch of a user's sampler, which is in the state `now`.
  Place begin_sampled(const SamplerState& now);

 private:
  ResumeState next_place() const;
  Place begin_at(ResumeState place);

  Place place_;
  bool has_begun_ = false;
  bool epoch_was_chosen_ = false;
  std::int64_t start_position_ = 0;  ///< Where the latest epoch began.
  bool follows_peek_ = false;        ///< Whether the epoch before the latest yielded only one batch.
};

/// Moves a place past one batch. With a sampler, that batch's indices go into the checksum.
RASTERFEED_API void advance(ResumeState& place, std::int64_t position_after, std::span<const std::int64_t> indices);

}  // namespace rasterfeed
