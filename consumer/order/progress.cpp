#include "consumer/order/progress.h"

#include <zlib.h>

#include <algorithm>

#include "common/base/fail.h"

namespace rasterfeed {
namespace {

ResumeState at_start_of(std::uint64_t epoch, ResumeState place) {
  place.epoch = epoch;
  place.position = 0;
  return place;
}

}  // namespace

Progress::Progress(std::string order, std::int64_t samples)
    : Progress({.order = std::move(order), .samples = samples}, false, false) {
  if (place_->order == ResumeState::sampler_order) place_->sampler.emplace();
}

Progress::Progress(ResumeState place, bool has_begun, bool epoch_was_chosen)
    : place_(std::make_shared<ResumeState>(std::move(place))),
      has_begun_(has_begun),
      epoch_was_chosen_(epoch_was_chosen) {}

void Progress::set_epoch(std::uint64_t epoch) {
  const bool keeps_position = !has_begun_ && epoch == place_->epoch;
  *this = Progress(keeps_position ? *place_ : at_start_of(epoch, *place_), false, true);
}

std::string Progress::save(std::string fingerprint) const {
  ResumeState state = *place_;
  state.fingerprint = std::move(fingerprint);
  return state.to_json();
}

void Progress::load(std::string_view state, std::string fingerprint) {
  ResumeState saved = ResumeState::from_json(state);
  require_same_stream(saved,
                      {.order = place_->order, .samples = place_->samples, .fingerprint = std::move(fingerprint)});
  *this = Progress(std::move(saved), false, false);
}

Progress::Place Progress::begin(const Batching& batching, OtherRanks others, std::int64_t skipped) {
  ResumeState place = next_place();
  bool was_peek = false;
  if (others != OtherRanks::none && has_begun_ && batching.step_at(place_->position)) {
    // One rank often peeks at a first batch that the others never ask for, so a peek does not use up its epoch.
    // Consecutive peeks do, or a loop that takes one batch of each epoch would get the same batch for ever.
    const std::optional<Step> first = batching.step_at(start_position_);
    was_peek = first && place_->position <= first->next;
    if (was_peek && !follows_peek_) {
      place = *place_;
      place.position = start_position_;
    } else if (others == OtherRanks::unchecked) {
      fail_input(
          "this rank broke off epoch {}, and cannot ask the other ranks whether they began that epoch too; call the "
          "loader's set_epoch on every rank before each epoch",
          place_->epoch);
    }
  }
  // A state from the end of an epoch goes on with the next one, unless the user insists on that epoch.
  if (place.position > 0 && !epoch_was_chosen_ && !batching.step_at(place.position)) {
    place = at_start_of(place.epoch + 1, place);
  }
  place.position = std::max(place.position, batching.position_after(skipped));
  begin_at(std::move(place));
  start_position_ = place_->position;
  follows_peek_ = was_peek;
  return place_;
}

Progress::Place Progress::begin_sampled(const SamplerState& now) {
  ResumeState place = next_place();
  const SamplerState saved = place.sampler.value();
  const bool sampler_moved_on = now.epoch != saved.epoch;
  if (place.position > 0 && (sampler_moved_on || (saved.finished && !epoch_was_chosen_))) {
    place = at_start_of(place.epoch + 1, place);
  }
  if (place.position == 0) {
    // Trainer frameworks tell the epoch only to the sampler, and the augmentation must follow it too.
    if (sampler_moved_on && !epoch_was_chosen_ && now.epoch >= 0) place.epoch = *now.epoch;
    place.sampler = now;
  } else if (saved.world_size != now.world_size) {
    fail_input(
        "the resume state is of a sampler on {} ranks, and this run has {}; resume on as many, or use shard=\"train\" "
        "in "
        "place of a sampler",
        saved.world_size, now.world_size);
  }
  return begin_at(std::move(place));
}

ResumeState Progress::next_place() const { return has_begun_ ? at_start_of(place_->epoch + 1, *place_) : *place_; }

Progress::Place Progress::begin_at(ResumeState place) {
  *this = Progress(std::move(place), true, false);
  return place_;
}

void advance(ResumeState& place, std::int64_t position_after, std::span<const std::int64_t> indices) {
  place.position = position_after;
  if (!place.sampler || indices.empty()) return;
  const auto* bytes = reinterpret_cast<const Bytef*>(indices.data());
  place.sampler->checksum = static_cast<std::uint32_t>(::crc32_z(place.sampler->checksum, bytes, indices.size_bytes()));
}

}  // namespace rasterfeed
