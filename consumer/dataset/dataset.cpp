// Choosing a source's samples. dataset_joins.cpp makes datasets of datasets, and dataset_lookup.cpp answers questions.
#include <algorithm>
#include <cmath>

#include "common/base/random.h"
#include "common/store/frame_rate.h"
#include "consumer/dataset/agent_capacity.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {
namespace {

/// A dataset of one source that has no samples yet.
Dataset::Impl over_source(const SharedSource& source, bool ego) {
  std::error_code ignored;
  const bool is_own_logs = fs::exists(fs::path(source->folders.scenes).parent_path() / logs_marker_name, ignored);
  return {.sources = {source},
          .listed = {{.logs_written = is_own_logs ? logs_write_time(*source) : std::nullopt}},
          .ego = ego,
          .data_version = source->spec.contents};
}

/// Gives a dataset of one source a sample for each of its rows.
Dataset::Impl with_every_row(Dataset::Impl dataset) {
  const Scenes& scenes = dataset.source_at(0).scenes;
  dataset.size = static_cast<std::int64_t>(dataset.ego ? scenes.frame_ego.size() : scenes.agent_yaw.size());
  dataset.entry = [](std::int64_t index) { return Dataset::Impl::Entry{static_cast<std::uint64_t>(index)}; };
  return dataset;
}

SelectionRule rule_of(const Config& config, const AgentSelection& selection, int chop_frames) {
  const auto count = [](const char* name, int value) {
    if (value < 0) fail_input("{} is {}; give counts from 0", name, value);
    return static_cast<std::uint32_t>(value);
  };
  const TrackRole unless_all = selection.tracks == Tracks::focal ? TrackRole::focal : TrackRole::scored;
  return {.threshold = config.filter_agents_threshold,
          .min_frame_history = count("min_frame_history", selection.min_frame_history),
          .min_frame_future = count("min_frame_future", selection.min_frame_future),
          .chop_frames = static_cast<std::uint64_t>(chop_frames),
          .min_present_history = count("min_present_history", selection.min_present_history),
          .min_present_future = count("min_present_future", selection.min_present_future),
          .every_frame = selection.every_frame,
          .least_role = selection.tracks == Tracks::all ? TrackRole::context : unless_all};
}

std::vector<bool> kept_by_formats(const OpenSource& source, std::uint64_t scene, std::span<const AgentClass> subjects) {
  std::vector<bool> kept(subjects.size(), true);
  for (const auto& format : source.formats.chosen()) format->select(scene, subjects, kept);
  return kept;
}

AgentClass class_of_scene_ego(const Scenes& scenes, std::uint64_t scene) {
  const Rows frames = scenes.scene_frames[scene];
  for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
    if (!std::isnan(scenes.frame_ego[frame].x)) return ego_class(scenes, {scene, frame});
  }
  return AgentClass::car;
}

/// Whether any format may leave out samples of the ego, or of agents.
bool selects(const OpenSource& source, bool ego) {
  return std::ranges::any_of(source.formats.chosen(), [ego](const auto& format) { return format->selects(ego); });
}

/// The ascending agent rows that the formats allow as subjects, or nullopt if they allow all.
std::optional<std::vector<std::uint64_t>> allowed_agents(const OpenSource& source,
                                                         std::span<const std::uint64_t> rows) {
  if (!selects(source, false)) return std::nullopt;
  const Scenes& scenes = source.scenes;
  std::vector<std::uint64_t> kept;
  std::vector<AgentClass> classes;
  for (auto first = rows.begin(); first != rows.end();) {
    const std::uint64_t scene = scenes.scene_agents.owner_of(*first);
    const auto end = std::lower_bound(first + 1, rows.end(), scenes.scene_agents[scene].end);
    classes.clear();
    for (const std::uint64_t row : std::span(first, end)) classes.push_back(scenes.agent_class[row]);
    for (const bool is_kept : kept_by_formats(source, scene, classes)) {
      if (is_kept) kept.push_back(*first);
      ++first;
    }
  }
  if (kept.size() == rows.size()) return std::nullopt;
  return kept;
}

/// The same for samples of the ego, among all frame rows.
std::optional<std::vector<std::uint64_t>> allowed_ego_frames(const OpenSource& source) {
  if (!selects(source, true)) return std::nullopt;
  const Scenes& scenes = source.scenes;
  std::vector<std::uint64_t> kept;
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); ++scene) {
    if (!kept_by_formats(source, scene, std::array{class_of_scene_ego(scenes, scene)})[0]) continue;
    for (auto [frame, end] = scenes.scene_frames[scene]; frame < end; ++frame) kept.push_back(frame);
  }
  if (kept.size() == scenes.frame_ego.size()) return std::nullopt;
  return kept;
}

/// Makes these rows of its one source a dataset's samples. Without rows it changes nothing.
void keep_rows(std::optional<std::vector<std::uint64_t>> rows, Dataset::Impl& dataset) {
  if (!rows) return;
  const auto kept = std::make_shared<const std::vector<std::uint64_t>>(std::move(*rows));
  dataset.size = std::ssize(*kept);
  dataset.entry = [kept](std::int64_t index) { return Dataset::Impl::Entry{(*kept)[index]}; };
}

Dataset::Impl with_room(Dataset::Impl dataset, SampledFrames frames) {
  const int before = dataset.agent_capacity;
  for (const SharedSource& source : dataset.sources) {
    if (source->formats.needs().room_for_agents && source->spec.config.max_agents == 0) {
      dataset.agent_capacity = std::max(dataset.agent_capacity, find_agent_capacity(*source, frames));
    }
  }
  if (dataset.agent_capacity != before) stream_spec({dataset.spec(0)});  // Called only to refuse too large a sample.
  return dataset;
}

Dataset::Impl every_row(const Source& source, bool ego) {
  return with_every_row(over_source(std::make_shared<const OpenSource>(source, std::nullopt), ego));
}

Dataset::Impl selected_agents(const Source& source, const AgentSelection& wanted, int chop_frames, bool keep_future) {
  SelectionRule rule = rule_of(source.config, wanted, chop_frames);
  if (const std::optional<SubjectChoice> choice = subject_choice(source.config)) {
    rule.prefers_focal = choice->prefers_focal ? 1 : 0;
    rule.seen_after = choice->seen_after;
    rule.whole_future = choice->whole_future;
  }
  const auto open = std::make_shared<const OpenSource>(source, rule, keep_future ? 0 : chop_frames);
  const auto selection = std::make_shared<const Selection>(open->folders.selection, open->rebuilder());
  Dataset::Impl dataset = over_source(open, false);
  dataset.listed[0].chop = rule.chop_frames;
  dataset.size = static_cast<std::int64_t>(selection->agent_row.size());
  dataset.entry = [selection](std::int64_t index) { return Dataset::Impl::Entry{selection->agent_row[index]}; };
  if (selects(*open, false)) keep_rows(allowed_agents(*open, selection->agent_row.all()), dataset);
  // A zarr's stored mask can be replaced while its scenes stay the same.
  dataset.data_version = mix(dataset.data_version ^ selection->folder.digest());
  const bool at_present = !wanted.every_frame && chop_frames == 0;
  return with_room(std::move(dataset), at_present ? SampledFrames::present : SampledFrames::any);
}

/// The frames of the scenes' presents, and every frame of a scene that has none. Without `needs_ego` they may lack one.
std::vector<std::uint64_t> frames_to_sample(const OpenSource& source, const SubjectChoice& choice, bool every_frame,
                                            bool needs_ego) {
  const Scenes& scenes = source.scenes;
  std::vector<std::uint64_t> rows;
  for (std::uint64_t scene = 0; scene < scenes.scene_frames.size(); ++scene) {
    if (needs_ego) require_ego(source, scene);
    Rows frames = scenes.scene_frames[scene];
    std::uint32_t only = source.scenarios && !every_frame ? source.scenarios->scene_present[scene] : no_frame;
    if (choice.whole_future > 0) {
      const auto frame = present_with_future(scenes, scene, only, choice.present, choice.whole_future);
      if (!frame) continue;
      only = *frame;
    } else if (choice.present >= 0) {
      only = choice.present;
    }
    if (only != no_frame) frames = {frames.begin + only, frames.begin + only + 1};
    const bool may_lack_ego = needs_ego && scenes.conventions.ego_is_track;
    for (std::uint64_t frame = frames.begin; frame < frames.end; ++frame) {
      if (!may_lack_ego || !std::isnan(scenes.frame_ego[frame].x)) rows.push_back(frame);
    }
  }
  return rows;
}

void require_frame(const OpenSource& source, int present) {
  for (std::uint64_t scene = 0; scene < source.scenes.scene_frames.size(); ++scene) {
    if (present < source.frames_in(scene)) continue;
    fail_input("{}: scene {} has {} frames, and scene.time.present is {}; name an earlier frame", source.request.source,
               scene_name(source, scene), source.frames_in(scene), present);
  }
}

/// l5kit's datasets choose their own samples, and would silently pass over a format's choice.
void refuse_subject_choice(const Config& config, SubjectChoice::Kind own) {
  const std::optional<SubjectChoice> choice = subject_choice(config);
  if (!choice || (choice->present < 0 && (choice->kind == SubjectChoice::Kind::scored || choice->kind == own))) return;
  fail_input(
      "the config's scene.{} chooses the samples, and so does this kind of dataset; open it as a SceneDataset, or "
      "leave out --dataset",
      choice->present >= 0 ? "time.present" : "subjects");
}

}  // namespace

Dataset::Dataset(Impl impl) : impl_(std::make_shared<const Impl>(std::move(impl))) {}

Dataset Dataset::scenes(const Source& source, const AgentSelection& selection) {
  using enum SubjectChoice::Kind;
  const std::optional<SubjectChoice> choice = subject_choice(source.config);
  if (!choice) fail_input("the config has no section scene; add one, or take the built-in config of that name");
  const SubjectChoice::Kind kind = choice->kind;
  const int present = choice->present;
  if (present >= 0 && selection.every_frame)
    fail_input("scene.time.present selects one frame; leave out every_frame or it");
  AgentSelection wanted = selection;
  if (kind == focal || kind == all) wanted.tracks = kind == focal ? Tracks::focal : Tracks::all;
  if (selection.tracks != Tracks::scored && (selection.tracks != wanted.tracks || kind >= SubjectChoice::Kind::ego)) {
    fail_input("tracks (--tracks) and scene.subjects both choose the samples; leave out one of the two");
  }
  if (kind == scored && present < 0 && choice->seen_after == 0)
    return Dataset(selected_agents(source, wanted, 0, true));

  Impl frames = every_row(source, true);
  const OpenSource& open = frames.source_at(0);
  if (present >= 0 && choice->whole_future == 0) require_frame(open, present);
  if (kind >= SubjectChoice::Kind::ego) {
    if (selection.min_present_history != 0 || selection.min_present_future != 0) {
      fail_input(
          "min_frame_history and min_frame_future select agents, and scene.subjects takes frames; leave them out");
    }
    std::vector<std::uint64_t> rows =
        frames_to_sample(open, *choice, selection.every_frame, !source.config.has_whole_scenes);
    if (const auto allowed = allowed_ego_frames(open)) {
      std::erase_if(rows, [&](std::uint64_t row) { return !std::ranges::binary_search(*allowed, row); });
    }
    if (std::ssize(rows) != frames.size) keep_rows(std::move(rows), frames);
    return Dataset(with_room(std::move(frames), SampledFrames::any));
  }
  if (!open.scenarios && kind == focal) {
    fail_input("{}: a Lyft zarr marks no focal track; write all in scene.subjects", open.request.source);
  }
  if (!open.scenarios && kind == all) wanted.tracks = Tracks::scored;  // Lyft's agents are all selected by one rule.
  // l5kit's selection knows only unbroken runs of frames, of which Lyft's scenes have ten a second.
  const int run = open.scenarios ? 0 : static_cast<int>(std::ceil(10 * choice->seen_after - 1e-6));
  wanted.min_frame_future = std::max(wanted.min_frame_future, run);
  if (present < 0) return Dataset(selected_agents(source, wanted, 0, true));
  // l5kit's selection tests an agent only over a stretch of frames, so without one it would take improbable rows too.
  wanted.min_frame_history = selection.min_present_history;
  wanted.min_frame_future = std::max({selection.min_present_future, open.scenarios ? 0 : 1, run});
  Impl agents = selected_agents(source, wanted, present + 1, true);
  agents.listed[0].chop = 0;  // Unlike a chop, a present ends no closed loop.
  return Dataset(std::move(agents));
}

Dataset Dataset::agents(const Source& source, const AgentSelection& selection) {
  refuse_subject_choice(source.config, SubjectChoice::Kind::scored);
  return Dataset(selected_agents(source, selection, 0, true));
}

Dataset Dataset::chopped_agents(const Source& source, const Chop& chop) {
  if (chop.frames < 1) fail_input("scenes cannot be chopped after {} frames; give a count from 1", chop.frames);
  refuse_subject_choice(source.config, SubjectChoice::Kind::scored);
  const AgentSelection selection{chop.min_frame_history, chop.min_frame_future, chop.tracks};
  return Dataset(selected_agents(source, selection, chop.frames, chop.keep_future));
}

Dataset Dataset::all_agents(const Source& source) {
  return Dataset(with_room(every_row(source, false), SampledFrames::any));
}

Dataset Dataset::ego(const Source& source) {
  refuse_subject_choice(source.config, SubjectChoice::Kind::ego);
  Impl dataset = every_row(source, true);
  const OpenSource& open = dataset.source_at(0);
  for (std::uint64_t scene = 0; scene < open.scenes.scene_frames.size(); ++scene) {
    require_ego(open, scene);
  }
  keep_rows(allowed_ego_frames(open), dataset);
  return Dataset(with_room(std::move(dataset), SampledFrames::any));
}

Dataset Dataset::masked_agents(const Source& source, std::span<const std::uint8_t> mask) {
  refuse_subject_choice(source.config, SubjectChoice::Kind::scored);
  const auto all = std::make_shared<const Impl>(every_row(source, false));
  if (std::ssize(mask) != all->size) {
    fail_input("agents_mask has {} values, but {} has {} agent rows; use the mask that was made for this zarr",
               mask.size(), source.path.string(), all->size);
  }
  std::vector<std::uint64_t> rows;
  for (std::uint64_t row = 0; row < mask.size(); ++row) {
    if (mask[row] != 0) rows.push_back(row);
  }
  if (auto allowed = allowed_agents(all->source_at(0), rows)) rows = std::move(*allowed);
  const SampledFrames frames = all->needs_agent_capacity() ? frames_of(all->source_at(0), rows) : SampledFrames::any;
  Impl masked = *all;
  masked.listed[0].chosen_from = all;
  keep_rows(std::move(rows), masked);
  return Dataset(with_room(std::move(masked), frames));
}

bool DatasetInternals::chooses_agent_capacity(const Dataset& dataset) {
  // A `max_agents` that the user set for one source applies to every source that is joined with it.
  const auto is_given = [](const SharedSource& source) { return source->spec.config.max_agents != 0; };
  return dataset.impl_->needs_agent_capacity() && std::ranges::none_of(dataset.impl_->sources, is_given);
}

Dataset DatasetInternals::with_capacity_for_any_frame(const Dataset& dataset) {
  return chooses_agent_capacity(dataset) ? Dataset(with_room(*dataset.impl_, SampledFrames::any)) : dataset;
}

Dataset DatasetInternals::all_rows(const Dataset& dataset, bool ego) {
  std::vector<Dataset> parts;
  for (const Dataset::Impl::ListedSource& source : dataset.impl_->listed) {
    parts.push_back(Dataset(with_every_row({.sources = {dataset.impl_->sources[source.number]},
                                            .listed = {{0, source.logs_written, source.perturbation, source.chop}},
                                            .ego = ego,
                                            .agent_capacity = dataset.impl_->agent_capacity})));
  }
  return with_capacity_for_any_frame(Dataset::concat(parts));
}

}  // namespace rasterfeed
