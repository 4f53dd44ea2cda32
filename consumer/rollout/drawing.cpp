// A rollout's batch takes the same path as a loader's. Its edits travel with it, so renderers need no state from step
// to step, and the feed can ask a new renderer or a new launcher for the same samples.
#include <set>

#include "common/base/limits.h"
#include "consumer/rollout/agent_checks.h"
#include "consumer/rollout/rollout_impl.h"

namespace rasterfeed {
namespace {

/// Fills in some samples, whose edits lie in `edits`. The agents of one frame mostly come one after another, and share
/// their edits.
void encode(std::span<const DrawnSubject> subjects, std::span<SampleRef> samples, std::string& edits) {
  edits.clear();
  std::size_t at = 0;
  for (std::size_t i = 0; i < subjects.size() && edits.size() <= limits::edit_bytes; ++i) {
    const auto& [episode, frame, track] = subjects[i];
    if (i == 0 || episode != subjects[i - 1].episode || frame != subjects[i - 1].frame) {
      at = edits.size();
      episode->append_edits(frame, edits);
    }
    samples[i] = episode->sample_of(frame, track);
    samples[i].edits.at = at;
    samples[i].edits.bytes = edits.size() - at;
  }
}

/// Fills in the batch's samples and edits.
void look_up_subjects(Rollout::Impl& rollout, std::span<const DrawnSubject> subjects, PendingBatch& pending) {
  pending.samples.resize(subjects.size());
  std::array<Rows, Rollout::Impl::most_parts> rows;
  // An ego's edits are so few that sharing the work pays only for thousands.
  const std::size_t unit = 8;
  const std::size_t parts =
      rollout.share_out((subjects.size() + unit - 1) / unit, 1, [&](std::size_t part, Rows units) {
        const Rows own = rows[part] = {units.begin * unit, std::min<std::uint64_t>(units.end * unit, subjects.size())};
        encode(subjects.subspan(own.begin, own.size()), std::span(pending.samples).subspan(own.begin, own.size()),
               rollout.parts_of_edits[part]);
      });
  pending.edits = std::move(rollout.spare_edits);
  pending.edits.clear();
  ++rollout.batches;
  for (std::size_t part = 0; part < parts; ++part) {
    if (pending.edits.size() + rollout.parts_of_edits[part].size() > limits::edit_bytes) {
      rollout.parts_of_edits.assign(Rollout::Impl::most_parts, {});
      fail_input("the edits that these {} samples see take over {} MiB; draw fewer at a time", subjects.size(),
                 limits::edit_bytes >> 20);
    }
    for (std::size_t row = rows[part].begin; row < rows[part].end; ++row) {
      pending.samples[row].edits.at += pending.edits.size();
      pending.samples[row].edits.batch = rollout.batches;
    }
    pending.edits += rollout.parts_of_edits[part];
  }
}

void require_unchanged_sources(const Rollout::Impl& rollout, std::span<const DrawnSubject> subjects) {
  std::set<std::int64_t> sources;
  for (const DrawnSubject& subject : subjects) sources.insert(subject.episode->list_index());
  for (const std::int64_t source : sources) rollout.dataset->require_unchanged(static_cast<std::size_t>(source));
}

/// Renderers know neither where an episode begins, nor how the sources were listed.
void write_places(const Rollout::Impl& rollout, std::span<const DrawnSubject> subjects, const Batch& batch) {
  std::int64_t* const sources = BatchFormat::values_of(batch, "source");
  std::int64_t* const scenes = BatchFormat::values_of(batch, "scene_index");
  std::int64_t* const steps = BatchFormat::values_of(batch, "frame_index");
  for (std::size_t row = 0; row < subjects.size(); ++row) {
    const Episode& episode = *subjects[row].episode;
    if (sources != nullptr) sources[row] = episode.list_index();
    if (scenes != nullptr && !rollout.first_scene_ids.empty())
      scenes[row] += rollout.first_scene_ids[episode.list_index()];
    if (steps != nullptr) steps[row] = static_cast<std::int64_t>(subjects[row].frame - episode.frames().begin);
  }
}

}  // namespace

Batch Rollout::draw(std::span<const Subject> subjects) {
  const auto lock = impl_->use();
  std::vector<DrawnSubject> found;
  found.reserve(subjects.size());
  for (const Subject& subject : subjects) {
    const Episode& episode = impl_->episode_at(subject.episode);
    const std::uint64_t frame = episode.frame_of(subject.frame);
    const bool is_ego = subject.track_id == ego_track_id;
    const OpenSource& source = *episode.source().open;
    if (is_ego && !source.spec.config.has_whole_scenes) require_ego(source, episode.scene());
    found.push_back(
        {&episode, frame, is_ego ? std::nullopt : std::optional(episode.track_of(subject.track_id, frame))});
  }
  return impl_->draw(found, std::ranges::none_of(found, [](const DrawnSubject& one) { return one.track.has_value(); }));
}

Batch Rollout::Impl::draw(std::span<const DrawnSubject> subjects, bool as_egos) {
  if (subjects.empty() || subjects.size() > limits::batch_size) {
    fail_input("a batch has {} subjects; give 1 to {}", subjects.size(), limits::batch_size);
  }
  const auto pending = std::make_shared<PendingBatch>();
  look_up_subjects(*this, subjects, *pending);

  if (!loader) {
    loader = std::make_unique<Loader::Impl>(public_dataset, options, Loader::Impl::Edits::taken);
    spares = loader->pool->keep_spares();
  }
  ImagePool& pool = *loader->pool;
  // A loop still holds one batch while it draws the next.
  pool.require_room(loader->host_sample_bytes * subjects.size(), 2);
  pending->format = as_egos ? &ego_format : &agent_format;
  pending->batch =
      pending->format->make_batch(std::ssize(subjects), [&pool](std::size_t bytes) { return pool.take(bytes); });

  Feed& feed = loader->feed.value();
  feed.submit(pending);
  try {
    feed.wait(pending, loader->while_waiting);
    require_unchanged_sources(*this, subjects);
  } catch (...) {
    feed.cancel(pending);
    throw;
  }
  spare_edits = std::move(pending->edits);
  if (const std::optional<Error>& error = pending->error) {
    const auto& [episode, frame, track] = subjects[pending->error_row];
    throw Error(error->kind(),
                fmt::format("{}: {}: {}", episode->describe(frame),
                            name_of_track(track ? episode->id_of(*track) : ego_track_id), error->what()));
  }
  Batch batch = feed.finish(*pending);
  write_places(*this, subjects, batch);
  return batch;
}

}  // namespace rasterfeed
