// A rollout's batch takes the same path as a loader's. Its edits travel with it, so renderers hold no state from step
// to step, and the feed can ask a new renderer or a new launcher for the same samples.
#include <set>

#include "common/base/limits.h"
#include "consumer/rollout/agent_checks.h"
#include "consumer/rollout/rollout_impl.h"

namespace rasterfeed {
namespace {

/// Fills in the batch's samples and edits.
void look_up_subjects(Rollout::Impl& rollout, std::span<const Rollout::Subject> subjects, PendingBatch& pending) {
  std::string& edits = pending.edits;
  const Rollout::Subject* previous = nullptr;
  for (const Rollout::Subject& subject : subjects) {
    const Episode& episode = rollout.episode_at(subject.episode);
    const std::uint64_t frame = episode.frame_of(subject.frame);
    const bool is_ego = subject.track_id == ego_track_id;
    if (is_ego) require_ego(*episode.source().open, episode.scene());
    SampleRef sample =
        episode.sample_of(frame, is_ego ? std::nullopt : std::optional(episode.track_of(subject.track_id, frame)));
    // The agents of one frame mostly come one after another, and can share their edits.
    if (previous != nullptr && previous->episode == subject.episode && previous->frame == subject.frame) {
      sample.edits.at = pending.samples.back().edits.at;
    } else {
      const auto [before, after] = episode.source().reader.frames_seen(sample.row);
      sample.edits.at = edits.size();
      wire::append(edits, episode.edits_within({frame - std::min(frame, before), frame + after + 1}));
    }
    if (edits.size() > limits::edit_bytes) {
      fail_input("the edits that these {} samples see take over {} MiB; draw fewer at a time", subjects.size(),
                 limits::edit_bytes >> 20);
    }
    sample.edits.bytes = edits.size() - sample.edits.at;
    pending.samples.push_back(sample);
    previous = &subject;
  }
}

void require_unchanged_sources(Rollout::Impl& rollout, std::span<const Rollout::Subject> subjects) {
  std::set<std::int64_t> sources;
  for (const Rollout::Subject& subject : subjects) sources.insert(rollout.episode_at(subject.episode).list_index());
  for (const std::int64_t source : sources) rollout.dataset->require_unchanged(static_cast<std::size_t>(source));
}

}  // namespace

Batch Rollout::draw(std::span<const Subject> subjects) {
  const auto lock = impl_->use();
  if (subjects.empty() || subjects.size() > limits::batch_size) {
    fail_input("a batch has {} subjects; give 1 to {}", subjects.size(), limits::batch_size);
  }
  const auto pending = std::make_shared<PendingBatch>();
  look_up_subjects(*impl_, subjects, *pending);

  if (!impl_->loader) {
    impl_->loader = std::make_unique<Loader::Impl>(impl_->public_dataset, impl_->options, Loader::Impl::Edits::taken);
    impl_->spares = impl_->loader->pool->keep_spares();
  }
  Loader::Impl& loader = *impl_->loader;
  // A loop still holds one batch while it draws the next.
  loader.pool->require_room(loader.host_sample_bytes * subjects.size(), 2);
  const bool all_ego = std::ranges::all_of(pending->samples, &SampleRef::ego);
  pending->format = all_ego ? &impl_->ego_format : &impl_->agent_format;
  pending->batch = pending->format->make_batch(std::ssize(subjects),
                                               [&loader](std::size_t bytes) { return loader.pool->take(bytes); });
  if (std::int64_t* sources = BatchFormat::values_of(pending->batch, "source")) {
    for (const Subject& subject : subjects) *sources++ = impl_->episode_at(subject.episode).list_index();
  }

  Feed& feed = loader.feed.value();
  feed.submit(pending);
  try {
    feed.wait(pending, loader.while_waiting);
    require_unchanged_sources(*impl_, subjects);
  } catch (...) {
    feed.cancel(pending);
    throw;
  }
  if (const std::optional<Error>& error = pending->error) {
    const Subject& subject = subjects[pending->error_row];
    const Episode& episode = impl_->episode_at(subject.episode);
    throw Error(error->kind(), fmt::format("{}: {}: {}", episode.describe(episode.frame_of(subject.frame)),
                                           name_of_track(subject.track_id), error->what()));
  }
  return feed.finish(*pending);
}

}  // namespace rasterfeed
