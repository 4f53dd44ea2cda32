#include <algorithm>
#include <numeric>

#include "common/base/log.h"
#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {
namespace {

void require_within(std::int64_t number, std::uint64_t count, std::string_view what) {
  if (number < 0 || static_cast<std::uint64_t>(number) >= count) {
    fail(ErrorKind::index, "there is no {} {}: they are numbered from 0, and there are {}", what, number, count);
  }
}

/// A source that is listed twice has the same names in both places, but other indices.
enum class Answer { name, indices };

/// The source that a lookup means.
struct LookupScope {
  const OpenSource& source;
  std::optional<std::uint32_t> list_index;  ///< Nothing means the first source, wherever it is listed.
};

LookupScope scope_of(const Dataset::Impl& dataset, std::int64_t source, Answer answer) {
  const bool is_ambiguous = (answer == Answer::name ? dataset.sources.size() : dataset.listed.size()) > 1;
  if (source == Dataset::unstated_source && is_ambiguous) {
    log::warn_once(
        "this dataset joins several sources, and a lookup names none, so the first is taken; pass the sample's source, "
        "which info() and the batch key \"source\" give");
  }
  std::optional<std::uint32_t> list_index;
  if (source != Dataset::unstated_source && source != DatasetInternals::unstated_without_warning) {
    list_index = dataset.checked_list_index(source);
  }
  dataset.require_unchanged(list_index.value_or(0));
  return {dataset.source_at(list_index.value_or(0)), list_index};
}

std::vector<std::int64_t> indices_of_rows(const Dataset::Impl& dataset, const LookupScope& scope, Rows rows) {
  const auto is_in_scope = [&](std::uint32_t list_index) {
    return scope.list_index ? list_index == *scope.list_index : dataset.listed[list_index].number == 0;
  };
  std::vector<std::int64_t> indices;
  if (dataset.ascending) {
    for (std::uint32_t source = 0; source < dataset.listed.size(); ++source) {
      if (!is_in_scope(source)) continue;
      const std::int64_t end = dataset.first_from(source, rows.end);
      for (std::int64_t index = dataset.first_from(source, rows.begin); index < end; ++index) indices.push_back(index);
    }
    return indices;
  }
  for (std::int64_t index = 0; index < dataset.size; ++index) {
    const Dataset::Impl::Entry entry = dataset.entry(index);
    if (is_in_scope(entry.list_index) && entry.row >= rows.begin && entry.row < rows.end) indices.push_back(index);
  }
  return indices;
}

std::vector<std::int64_t> indices_of_frame(const Dataset::Impl& dataset, const LookupScope& scope,
                                           std::uint64_t frame) {
  return indices_of_rows(dataset, scope,
                         dataset.ego ? Rows{frame, frame + 1} : scope.source.scenes.frame_agents[frame]);
}

Place place_of(const Dataset::Impl& dataset, Dataset::Impl::Entry sample) {
  const Scenes& scenes = dataset.source_at(sample.list_index).scenes;
  return dataset.ego ? scenes.place_of_frame(sample.row) : scenes.place_of_agent(sample.row);
}

/// The recording vehicle is a car, unless an agent row says otherwise.
AgentClass ego_class(const Scenes& scenes, Place place) {
  const std::uint32_t track = scenes.ego_track_of(place.scene);
  if (track == no_track) return AgentClass::car;
  const Rows rows = scenes.frame_agents[place.frame];
  const auto tracks = scenes.agent_track.rows(rows.begin, rows.end);
  const auto found = std::ranges::find(tracks, track);
  return found == tracks.end() ? AgentClass::car : scenes.agent_class[rows.begin + (found - tracks.begin())];
}

}  // namespace

std::int64_t Dataset::Impl::frame_index(std::int64_t index) const {
  const Entry sample = entry(index);
  const Place place = place_of(*this, sample);
  return static_cast<std::int64_t>(place.frame - source_at(sample.list_index).scenes.scene_frames[place.scene].begin);
}

std::size_t Dataset::Impl::checked_list_index(std::int64_t source) const {
  require_within(source, listed.size(), "source");
  return source;
}

bool Dataset::Impl::has_whole_future(std::int64_t index) const {
  const Entry sample = entry(normalised(index));
  const OpenSource& source = source_at(sample.list_index);
  const Place place = place_of(*this, sample);
  const auto frame = static_cast<std::int64_t>(place.frame - source.scenes.scene_frames[place.scene].begin);
  const Config& config = source.spec.config;
  return frame + std::int64_t{config.future_num_frames} * config.future_step_size < source.frames_in(place.scene);
}

std::int64_t Dataset::Impl::first_from(std::int64_t list_index, std::uint64_t row) const {
  std::int64_t low = 0;
  for (std::int64_t high = size; low < high;) {
    const std::int64_t middle = std::midpoint(low, high);
    const Entry found = entry(middle);
    if (found.list_index < list_index || (found.list_index == list_index && found.row < row)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool DatasetInternals::joins_different_sources(const Dataset& dataset) { return dataset.impl_->sources.size() > 1; }

std::int64_t Dataset::size() const { return impl_->size; }

std::array<int, 3> Dataset::image_shape() const {
  const ImageShape shape = rasterfeed::image_shape(impl_->source_at(0).spec.config);
  return {shape.channels, shape.height, shape.width};
}

SampleInfo Dataset::info(std::int64_t index) const {
  const Impl::Entry sample = impl_->entry(impl_->normalised(index));
  const Scenes& scenes = impl_->source_at(sample.list_index).scenes;
  const Place place = place_of(*impl_, sample);
  return {.source = sample.list_index,
          .scene_index = static_cast<std::int64_t>(place.scene),
          .frame_index = static_cast<std::int64_t>(place.frame - scenes.scene_frames[place.scene].begin),
          .timestamp = scenes.frame_timestamp[place.frame],
          .track_id = impl_->ego ? -1 : static_cast<std::int64_t>(scenes.track_id_of(place.scene, sample.row)),
          .agent_class = impl_->ego ? ego_class(scenes, place) : scenes.agent_class[sample.row]};
}

std::vector<std::int64_t> Dataset::scene_indices(std::int64_t scene, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source, Answer::indices);
  const Scenes& scenes = scope.source.scenes;
  require_within(scene, scenes.scene_frames.size(), "scene");
  return indices_of_rows(*impl_, scope, impl_->ego ? scenes.scene_frames[scene] : scenes.scene_agents[scene]);
}

std::vector<std::int64_t> Dataset::frame_indices(std::int64_t frame, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source, Answer::indices);
  const Scenes& scenes = scope.source.scenes;
  // A chopped dataset numbers its frames as the chopped copy of a zarr would.
  const auto kept = static_cast<std::int64_t>(scope.source.spec.frame_limit);
  require_within(frame, kept == 0 ? scenes.frame_ego.size() : kept * scenes.scene_frames.size(), "frame");
  return indices_of_frame(*impl_, scope, kept == 0 ? frame : scenes.scene_frames[frame / kept].begin + frame % kept);
}

std::int64_t Dataset::find(std::int64_t scene, std::int64_t frame_index, std::int64_t track_id,
                           std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source, Answer::indices);
  const Scenes& scenes = scope.source.scenes;
  require_within(scene, scenes.scene_frames.size(), "scene");
  require_within(frame_index, scenes.scene_frames[scene].size(), "frame");
  if (impl_->ego) require_recording_vehicle(scope.source, scene);
  for (const std::int64_t index : indices_of_frame(*impl_, scope, scenes.scene_frames[scene].begin + frame_index)) {
    if (info(index).track_id == track_id) return index;
  }
  fail(ErrorKind::index, "track {} has no sample in frame {} of scene {}", track_id, frame_index, scene);
}

std::string Dataset::scenario_id(std::int64_t scene, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source, Answer::name);
  require_within(scene, scope.source.scenes.scene_frames.size(), "scene");
  return scene_name(scope.source, scene);
}

std::string Dataset::original_track_id(std::int64_t scene, std::int64_t track_id, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source, Answer::name);
  const Scenes& scenes = scope.source.scenes;
  require_within(scene, scenes.scene_frames.size(), "scene");
  const auto& scenarios = scope.source.scenarios;
  if (track_id == -1 && !scenes.conventions.ego_is_track) return "-1";
  const Rows tracks = scenes.scene_tracks[scene];
  const auto ids = scenes.track_id.rows(tracks.begin, tracks.end);
  const std::uint64_t track = track_id == -1
                                  ? scenes.ego_track_of(scene)
                                  : std::ranges::find(ids, static_cast<std::uint64_t>(track_id)) - ids.begin();
  if (track >= ids.size()) fail(ErrorKind::index, "there is no track {} in scene {}", track_id, scene);
  return scenarios ? scenarios->track_name[tracks.begin + track] : std::to_string(ids[track]);
}

std::vector<std::string> Dataset::skipped() const {
  DatasetInternals::require_unchanged(*this);
  std::vector<std::string> lines;
  for (const auto& source : impl_->sources) {
    std::ranges::move(source->skipped(), std::back_inserter(lines));
  }
  return lines;
}

}  // namespace rasterfeed
