// Starting episodes and reading them. editing.cpp changes them, and drawing.cpp makes their samples.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/limits.h"
#include "common/os/cores.h"
#include "consumer/dataset/dataset_internals.h"
#include "consumer/rollout/rollout_impl.h"
#include "consumer/rollout/rollout_internals.h"

namespace rasterfeed {
namespace {

LoaderOptions options_for_rollout(const Dataset& dataset, const LoaderOptions& given) {
  if (given.augment != Augmentation{}) fail_input("a rollout takes no augmentation; leave it out");
  if (std::ranges::count(given.keys, "index") > 0) fail_input("a rollout's samples have no index; leave that key out");
  LoaderOptions options = given;
  options.batch_size = 1;
  options.shuffle_window = 0;
  options.weights = {};
  options.shard = {};
  Loader::size_for(dataset, options);
  return options;
}

/// getpid() is a system call, which would take longer than reading one pose does.
pid_t remembered_pid() {
  static pid_t pid = ::getpid();
  [[maybe_unused]] static const int watches_forks = ::pthread_atfork(nullptr, nullptr, [] { pid = ::getpid(); });
  return pid;
}

std::span<const SelectedFrames> selected_in(Rollout::Impl& rollout, std::size_t list_index, std::uint64_t scene) {
  const auto scene_of = [](const SelectedFrames& one) {
    return std::pair<std::size_t, std::uint64_t>(one.list_index, one.scene);
  };
  const std::pair wanted(list_index, scene);
  return {std::ranges::lower_bound(rollout.selected(), wanted, {}, scene_of),
          std::ranges::upper_bound(rollout.selected(), wanted, {}, scene_of)};
}

/// Returns `start` with its source and end filled in. Throws unless the dataset selects all of its frames.
Rollout::Start within_selection(Rollout::Impl& rollout, const Rollout::Start& start) {
  // Without a source, the dataset has only one, but it may list that many times with different selections.
  const std::size_t first_listed = rollout.dataset->checked_list_index(start.source);
  const std::size_t end_listed =
      start.source == Dataset::unstated_source ? rollout.dataset->listed.size() : first_listed + 1;
  const auto first = static_cast<std::uint64_t>(start.first_frame);
  std::string offered;
  for (std::size_t list_index = first_listed; list_index < end_listed; ++list_index) {
    for (const SelectedFrames& frames : selected_in(rollout, list_index, start.scene)) {
      const std::int64_t end = start.end_frame.value_or(frames.end);
      if (frames.first <= first && first < frames.end && end <= static_cast<std::int64_t>(frames.end)) {
        return {start.episode,  start.scene, start.first_frame, end, static_cast<std::int64_t>(list_index),
                start.hide_past};
      }
      if (offered.empty() || frames.first <= first) offered = fmt::format("from {} up to {}", frames.first, frames.end);
    }
  }
  const OpenSource& source = rollout.dataset->source_at(first_listed);
  const std::string& path = source.scenes.folder.source();
  if (static_cast<std::uint64_t>(start.scene) >= source.scenes.scene_frames.size()) {
    fail(ErrorKind::index, "{}: there is no scene {}: they are numbered from 0, and there are {}", path, start.scene,
         source.scenes.scene_frames.size());
  }
  if (offered.empty()) {
    fail_input("{}: the dataset has no sample in scene {}; give a scene that stretches() lists", path, start.scene);
  }
  fail_input(
      "{}: scene {} has {} frames, of which the dataset selects those {}, and the episode would run from frame {}{}; "
      "give frames that stretches() lists",
      path, start.scene, source.frames_in(start.scene), offered, start.first_frame,
      start.end_frame ? fmt::format(" up to {}", *start.end_frame) : "");
}

}  // namespace

Rollout::Impl::Impl(const Dataset& samples, const LoaderOptions& given)
    : public_dataset(samples),
      dataset(std::make_shared<const Dataset::Impl>(DatasetInternals::impl(samples))),
      options(options_for_rollout(samples, given)),
      ego_format(dataset->config(), true, options, dataset->listed.size()),
      agent_format(dataset->config(), false, options, dataset->listed.size()),
      sources(dataset->sources.size()),
      cores(options.ranks_on_host > 0 ? cores_for_one_of(options.ranks_on_host) : cores_for_this_rank()) {
  // A user who limits the renderers wants to leave the other cores alone.
  if (options.renderers.workers > 0) cores = std::min(cores, options.renderers.workers);
}

std::unique_lock<std::recursive_mutex> Rollout::Impl::use() {
  if (remembered_pid() != process) {
    fail_input("this rollout was made before a fork, and is the parent's; make a new one in the child");
  }
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) fail_input("another thread is using this rollout; give each thread its own");
  return lock;
}

const RolloutSource& Rollout::Impl::source_at(std::int64_t list_index) {
  const std::size_t listed = dataset->checked_list_index(list_index);
  const std::uint32_t number = dataset->listed[listed].number;
  if (!sources[number]) {
    const auto& source = dataset->sources[number];
    if (!source->is_valid()) source->rebuilder()();
    sources[number] =
        std::make_shared<RolloutSource>(source, ego_format.draws(), data_roots.empty() ? "" : data_roots[listed]);
  }
  return *sources[number];
}

Episode& Rollout::Impl::episode_at(std::int64_t number) {
  if (static_cast<std::uint64_t>(number) < episodes.size()) {
    if (const std::shared_ptr<Episode>& episode = episodes[number]) return *episode;
  }
  fail(ErrorKind::index, "episode {} has not begun; give it a scene with reset()", number);
}

const std::vector<SelectedFrames>& Rollout::Impl::selected() {
  if (!known_selection) known_selection = selected_frames(*dataset);
  return *known_selection;
}

std::size_t Rollout::Impl::share_out(std::size_t count, std::size_t weight,
                                     const std::function<void(std::size_t, Rows)>& body) {
  // Waking a thread takes about this long. Several parts for each thread even out their costs.
  constexpr std::size_t least_weight_a_part = 16;
  constexpr std::size_t parts_a_core = 4;
  const std::size_t parts = std::min({count, count * weight / least_weight_a_part, parts_a_core * cores, most_parts});
  if (cores == 1 || parts <= parts_a_core) {
    body(0, {0, count});
    return 1;
  }
  if (!threads) threads = std::make_unique<ThreadPool>(cores - 1);
  threads->for_each(parts, [&](std::size_t part) { body(part, {count * part / parts, count * (part + 1) / parts}); });
  return parts;
}

Rollout::Rollout(const Dataset& dataset, const LoaderOptions& options)
    : impl_(owned_by_this_process(new Impl(DatasetInternals::with_capacity_for_any_frame(dataset), options))) {}

std::int64_t Rollout::sources() const { return std::ssize(impl_->dataset->listed); }

std::vector<std::int64_t> Rollout::scene_lengths(std::int64_t source) const {
  const auto lock = impl_->use();
  const OpenSource& open = *impl_->source_at(source).open;
  const std::size_t list_index = impl_->dataset->checked_list_index(source);
  std::vector<std::int64_t> lengths(open.scenes.scene_frames.size());
  for (std::size_t scene = 0; scene < lengths.size(); ++scene)
    lengths[scene] = impl_->dataset->frames_in(list_index, scene);
  return lengths;
}

std::vector<Rollout::Stretch> Rollout::stretches() const {
  const auto lock = impl_->use();
  std::vector<Stretch> stretches;
  for (const SelectedFrames& frames : impl_->selected()) {
    stretches.push_back({frames.list_index, static_cast<std::int64_t>(frames.scene),
                         static_cast<std::int64_t>(frames.first), static_cast<std::int64_t>(frames.end)});
  }
  return stretches;
}

void Rollout::reset(std::span<const Start> starts) {
  const auto lock = impl_->use();
  std::vector<std::shared_ptr<Episode>> begun;
  begun.reserve(starts.size());
  for (const Start& start : starts) {
    if (static_cast<std::uint64_t>(start.episode) >= limits::batch_size) {
      fail(ErrorKind::index, "there is no episode {}; number them from 0 to {}", start.episode, limits::batch_size - 1);
    }
    const Start settled = within_selection(*impl_, start);
    const RolloutSource& source = impl_->source_at(settled.source);
    begun.push_back(std::make_shared<Episode>(source, settled, impl_->dataset->listed[settled.source].number));
  }
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const auto number = static_cast<std::size_t>(starts[i].episode);
    if (number >= impl_->episodes.size()) impl_->episodes.resize(number + 1);
    impl_->episodes[number] = std::move(begun[i]);
  }
}

Rollout::Ego Rollout::ego(std::int64_t episode, std::int64_t frame, Version version) const {
  const auto lock = impl_->use();
  const Episode& found = impl_->episode_at(episode);
  return found.ego(found.frame_of(frame), version);
}

std::vector<Agent> Rollout::agents(std::int64_t episode, std::int64_t frame, Version version) const {
  const auto lock = impl_->use();
  const Episode& found = impl_->episode_at(episode);
  const std::vector<AgentRow> rows = found.rows(found.frame_of(frame), version);
  std::vector<Agent> agents;
  agents.reserve(rows.size());
  for (const AgentRow& row : rows) {
    if (row.track == found.ego_track()) continue;
    agents.push_back({found.id_of(row.track), {row.x, row.y, row.yaw}, row.extent, row.agent_class, row.probability});
  }
  return agents;
}

void RolloutInternals::serve_loops(const Rollout& rollout, std::vector<fs::path> data_roots) {
  Rollout::Impl& own = impl(rollout);
  const auto lock = own.use();
  if (data_roots.size() != own.dataset->listed.size()) fail(ErrorKind::internal, "each source needs a data folder");
  own.data_roots = std::move(data_roots);
  own.first_scene_ids.assign(1, 0);
  for (std::size_t list_index = 0; list_index + 1 < own.data_roots.size(); ++list_index) {
    const auto scenes = static_cast<std::int64_t>(own.dataset->source_at(list_index).scenes.scene_frames.size());
    own.first_scene_ids.push_back(own.first_scene_ids.back() + scenes);
  }
}

void RolloutInternals::rest(const Rollout& rollout) {
  Rollout::Impl& own = impl(rollout);
  if (remembered_pid() != own.process) return;  // They are the parent's.
  const auto lock = own.use();
  own.cancel_ahead();
  own.spares = nullptr;
  own.loader = nullptr;
  own.threads = nullptr;
}

std::shared_ptr<Episode> RolloutInternals::episode(const Rollout& rollout, std::int64_t number) {
  const auto lock = impl(rollout).use();
  impl(rollout).episode_at(number);  // Called only to refuse the number.
  return impl(rollout).episodes[number];
}

void RolloutInternals::set_episodes(const Rollout& rollout, std::vector<std::shared_ptr<Episode>> episodes) {
  const auto lock = impl(rollout).use();
  impl(rollout).episodes = std::move(episodes);
}

std::shared_ptr<Episode> RolloutInternals::restore(const Rollout& rollout, std::string_view saved) {
  Rollout::Impl& own = impl(rollout);
  const auto lock = own.use();
  if (!saved.starts_with(wire::encode(Episode::Saved::present_version))) {
    fail_input("this episode was pickled by another version of rasterfeed; load it with that version");
  }
  const auto decoded = wire::decode<Episode::Saved>(saved);
  const RolloutSource& source = own.source_at(decoded.list_index);
  return std::make_shared<Episode>(decoded, source, own.dataset->listed[decoded.list_index].number);
}

}  // namespace rasterfeed
