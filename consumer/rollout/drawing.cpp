// A rollout's batch takes the same path as a loader's. Its edits travel with it, so renderers need no state from step
// to step, and the feed can ask a new renderer or a new launcher for the same samples.
#include <set>
#include <utility>

#include "common/base/limits.h"
#include "consumer/rollout/agent_checks.h"
#include "consumer/rollout/rollout_impl.h"
#include "consumer/rollout/rollout_internals.h"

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

void submit(Rollout::Impl& rollout, const std::shared_ptr<PendingBatch>& pending, const BatchFormat& format) {
  ImagePool& pool = *rollout.loader->pool;
  pending->format = &format;
  pending->batch =
      format.make_batch(std::ssize(pending->samples), [&pool](std::size_t bytes) { return pool.take(bytes); });
  rollout.loader->feed.value().submit(pending);
}

Batch await(Rollout::Impl& rollout, const std::shared_ptr<PendingBatch>& pending,
            std::span<const DrawnSubject> subjects) {
  Feed& feed = rollout.loader->feed.value();
  try {
    feed.wait(pending, rollout.loader->while_waiting);
    require_unchanged_sources(rollout, subjects);
  } catch (...) {
    feed.cancel(pending);
    rollout.cancel_ahead();
    throw;
  }
  rollout.spare_edits = std::move(pending->edits);
  if (const std::optional<Error>& error = pending->error) {
    const auto& [episode, frame, track] = subjects[pending->error_row];
    const std::string who = name_of_track(track ? episode->id_of(*track) : ego_track_id);
    throw Error(error->kind(), fmt::format("{}: {}: {}", episode->describe(frame), who, error->what()));
  }
  Batch batch = feed.finish(*pending);
  write_places(rollout, subjects, batch);
  return batch;
}

bool are_egos(std::span<const DrawnSubject> subjects) {
  return std::ranges::none_of(subjects, [](const DrawnSubject& subject) { return subject.track.has_value(); });
}

/// Whether a sample can show other agents in frames after its own.
bool sees_others_future(const OpenSource& source) {
  return source.spec.reads_agent_paths != 0 || frames_in_image(source.spec.config).after > 0;
}

}  // namespace

std::vector<DrawnSubject> Rollout::Impl::find(std::span<const Subject> subjects) {
  std::vector<DrawnSubject> found;
  found.reserve(subjects.size());
  for (const Subject& subject : subjects) {
    const Episode& episode = episode_at(subject.episode);
    const std::uint64_t frame = episode.frame_of(subject.frame);
    const bool is_ego = subject.track_id == ego_track_id;
    const OpenSource& source = *episode.source().open;
    if (is_ego && !source.spec.config.has_whole_scenes) require_ego(source, episode.scene());
    found.push_back(
        {&episode, frame, is_ego ? std::nullopt : std::optional(episode.track_of(subject.track_id, frame))});
  }
  return found;
}

Batch Rollout::draw(std::span<const Subject> subjects) {
  const auto lock = impl_->use();
  const std::vector<DrawnSubject> found = impl_->find(subjects);
  return impl_->draw(found, are_egos(found));
}

Batch RolloutInternals::draw_before_egos(const Rollout& rollout, std::span<const Rollout::Subject> subjects) {
  Rollout::Impl& own = impl(rollout);
  const auto lock = own.use();
  const std::vector<DrawnSubject> found = own.find(subjects);
  std::vector<Rollout::Subject> egos;
  const auto sees_future = [](const auto& source) { return sees_others_future(*source); };
  if (!subjects.empty() && std::ranges::none_of(own.dataset->sources, sees_future)) {
    for (std::int64_t number = 0; number < std::ssize(own.episodes); ++number)
      egos.push_back({number, subjects[0].frame});
  }
  return own.draw(found, are_egos(found), own.find(egos));
}

void Rollout::Impl::cancel_ahead() {
  if (ahead) loader->feed.value().cancel(ahead->pending);
  ahead.reset();
}

Batch Rollout::Impl::draw(std::span<const DrawnSubject> subjects, bool as_egos,
                          std::span<const DrawnSubject> next_egos) {
  if (subjects.empty() || subjects.size() > limits::batch_size) {
    fail_input("a batch has {} subjects; give 1 to {}", subjects.size(), limits::batch_size);
  }
  if (ahead && as_egos && std::ranges::equal(subjects, ahead->subjects)) {
    return await(*this, std::exchange(ahead, std::nullopt).value().pending, subjects);
  }
  cancel_ahead();
  std::vector<DrawnSubject> both;
  if (!next_egos.empty()) {
    both.assign(subjects.begin(), subjects.end());
    both.insert(both.end(), next_egos.begin(), next_egos.end());
  }
  const auto pending = std::make_shared<PendingBatch>();
  look_up_subjects(*this, both.empty() ? subjects : both, *pending);

  if (!loader) {
    loader = std::make_unique<Loader::Impl>(public_dataset, options, Loader::Impl::Edits::taken);
    spares = loader->pool->keep_spares();
  }
  // A loop still holds one batch while it draws the next.
  loader->pool->require_room(loader->host_sample_bytes * subjects.size(), 2);
  // The ring has one area for edits, so each of two batches that are under way together carries the edits of both.
  const auto next = std::make_shared<PendingBatch>();
  if (!next_egos.empty()) {
    next->samples.assign(pending->samples.begin() + std::ssize(subjects), pending->samples.end());
    next->edits = pending->edits;
    pending->samples.resize(subjects.size());
  }
  submit(*this, pending, as_egos ? ego_format : agent_format);
  if (!next_egos.empty()) {
    try {
      submit(*this, next, ego_format);
    } catch (...) {
      loader->feed.value().cancel(pending);
      throw;
    }
    const DrawnSubject& first = next_egos.front();
    ahead = {next, {next_egos.begin(), next_egos.end()}, episodes, first.frame - first.episode->frames().begin};
  }
  return await(*this, pending, subjects);
}

}  // namespace rasterfeed
