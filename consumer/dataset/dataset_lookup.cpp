// Questions about a dataset's samples, scenes and tracks.
#include <algorithm>

#include "consumer/dataset/dataset_impl.h"
#include "consumer/dataset/dataset_internals.h"

namespace rasterfeed {
namespace {

/// The source that a lookup means.
struct LookupScope {
  const OpenSource& source;
  std::size_t list_index;
  bool is_stated;  ///< If false, the lookup means the only source, wherever it is listed.

  bool has(std::uint32_t other) const { return !is_stated || other == list_index; }
};

LookupScope scope_of(const Dataset::Impl& dataset, std::int64_t source) {
  const std::size_t list_index = dataset.checked_list_index(source);
  dataset.require_unchanged(list_index);
  return {dataset.source_at(list_index), list_index, source != Dataset::unstated_source};
}

std::vector<std::int64_t> indices_of_rows(const Dataset::Impl& dataset, const LookupScope& scope, Rows rows) {
  std::vector<std::int64_t> indices;
  if (dataset.ascending) {
    for (std::uint32_t source = 0; source < dataset.listed.size(); ++source) {
      if (!scope.has(source)) continue;
      const std::int64_t end = dataset.first_from(source, rows.end);
      for (std::int64_t index = dataset.first_from(source, rows.begin); index < end; ++index) indices.push_back(index);
    }
    return indices;
  }
  for (std::int64_t index = 0; index < dataset.size; ++index) {
    const Dataset::Impl::Entry entry = dataset.entry(index);
    if (scope.has(entry.list_index) && entry.row >= rows.begin && entry.row < rows.end) indices.push_back(index);
  }
  return indices;
}

std::vector<std::int64_t> indices_of_frame(const Dataset::Impl& dataset, const LookupScope& scope,
                                           std::uint64_t frame) {
  return indices_of_rows(dataset, scope, dataset.rows_of_frame(scope.list_index, frame));
}

}  // namespace

bool DatasetInternals::joins_different_sources(const Dataset& dataset) { return dataset.impl_->sources.size() > 1; }

Config DatasetInternals::config(const Dataset& dataset) { return dataset.impl_->config(); }

std::vector<bool> DatasetInternals::follows_l5kit(const Dataset& dataset) {
  std::vector<bool> follows(dataset.impl_->listed.size());
  for (std::size_t i = 0; i < follows.size(); ++i)
    follows[i] = dataset.impl_->source_at(i).scenes.conventions.follows_l5kit;
  return follows;
}

std::int64_t Dataset::size() const { return impl_->size; }

std::array<int, 3> Dataset::image_shape() const {
  const ImageShape shape = rasterfeed::image_shape(impl_->source_at(0).spec.config);
  return {shape.channels, shape.height, shape.width};
}

SampleInfo Dataset::info(std::int64_t index) const {
  const Impl::Entry sample = impl_->entry(impl_->normalised(index));
  const Scenes& scenes = impl_->source_at(sample.list_index).scenes;
  const Place place = impl_->place_of(sample);
  return {.source = sample.list_index,
          .scene_index = static_cast<std::int64_t>(place.scene),
          .frame_index = static_cast<std::int64_t>(place.frame - scenes.scene_frames[place.scene].begin),
          .timestamp = scenes.frame_timestamp[place.frame],
          .track_id = impl_->ego ? -1 : static_cast<std::int64_t>(scenes.track_id_of(place.scene, sample.row)),
          .agent_class = impl_->ego ? ego_class(scenes, place) : scenes.agent_class[sample.row]};
}

std::vector<std::int64_t> Dataset::scene_indices(std::int64_t scene, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source);
  require_within(scene, scope.source.scenes.scene_frames.size(), "scene");
  return indices_of_rows(*impl_, scope, impl_->rows_of_scene(scope.list_index, scene));
}

std::vector<std::int64_t> Dataset::frame_indices(std::int64_t frame, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source);
  const Scenes& scenes = scope.source.scenes;
  // A chopped dataset numbers its frames as the chopped copy of a zarr would.
  const std::uint64_t chop = impl_->listed[scope.list_index].chop;
  if (!scope.is_stated && std::ranges::any_of(impl_->listed, [chop](const auto& one) { return one.chop != chop; })) {
    fail_input("this dataset joins different chops, and each numbers its own frames; say which source you mean");
  }
  const auto kept = static_cast<std::int64_t>(chop);
  require_within(frame, kept == 0 ? scenes.frame_ego.size() : kept * scenes.scene_frames.size(), "frame");
  return indices_of_frame(*impl_, scope, kept == 0 ? frame : scenes.scene_frames[frame / kept].begin + frame % kept);
}

std::int64_t Dataset::find(std::int64_t scene, std::int64_t frame_index, std::int64_t track_id,
                           std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source);
  const Scenes& scenes = scope.source.scenes;
  require_within(scene, scenes.scene_frames.size(), "scene");
  require_within(frame_index, impl_->frames_in(scope.list_index, scene), "frame");
  if (impl_->ego && !scope.source.spec.config.has_whole_scenes) require_ego(scope.source, scene);
  for (const std::int64_t index : indices_of_frame(*impl_, scope, scenes.scene_frames[scene].begin + frame_index)) {
    if (info(index).track_id == track_id) return index;
  }
  fail(ErrorKind::index, "track {} has no sample in frame {} of scene {}", track_id, frame_index, scene);
}

std::string Dataset::scenario_id(std::int64_t scene, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source);
  require_within(scene, scope.source.scenes.scene_frames.size(), "scene");
  return scene_name(scope.source, scene);
}

std::string Dataset::original_track_id(std::int64_t scene, std::int64_t track_id, std::int64_t source) const {
  const LookupScope scope = scope_of(*impl_, source);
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
    for (std::uint64_t i = 0; source->scenarios && i < source->scenarios->skipped_error.size(); ++i) {
      lines.push_back(source->folders.skipped_prefix + source->scenarios->skipped_error[i]);
    }
  }
  return lines;
}

}  // namespace rasterfeed
