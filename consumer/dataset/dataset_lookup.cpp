#include <algorithm>
#include <numeric>

#include "consumer/dataset/dataset_impl.h"

namespace rasterfeed {
namespace {

void require_within(std::int64_t number, std::uint64_t count, std::string_view what) {
  if (number < 0 || static_cast<std::uint64_t>(number) >= count) {
    fail(ErrorKind::index, "there is no {} {}: they are numbered from 0, and there are {}", what, number, count);
  }
}

const Scenes& scenes_of(const Dataset::Impl& dataset, std::int64_t source) {
  require_within(source, dataset.sources.size(), "source");
  return dataset.sources[source]->scenes;
}

std::vector<std::int64_t> indices_of_rows(const Dataset::Impl& dataset, std::int64_t source, Rows rows) {
  std::vector<std::int64_t> indices;
  const std::int64_t end = dataset.ascending ? dataset.first_from(source, rows.end) : dataset.size;
  for (std::int64_t index = dataset.ascending ? dataset.first_from(source, rows.begin) : 0; index < end; ++index) {
    const SampleRef sample = dataset.unchecked(index);
    if (sample.source == source && sample.row >= rows.begin && sample.row < rows.end) indices.push_back(index);
  }
  return indices;
}

std::vector<std::int64_t> indices_of_frame(const Dataset::Impl& dataset, std::int64_t source, std::uint64_t frame) {
  return indices_of_rows(dataset, source,
                         dataset.ego ? Rows{frame, frame + 1} : scenes_of(dataset, source).frame_agents[frame]);
}

}  // namespace

std::int64_t Dataset::Impl::first_from(std::int64_t source, std::uint64_t row) const {
  std::int64_t low = 0;
  for (std::int64_t high = size; low < high;) {
    const std::int64_t middle = std::midpoint(low, high);
    const SampleRef sample = unchecked(middle);
    if (sample.source < source || (sample.source == source && sample.row < row)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::int64_t Dataset::size() const { return impl_->size; }

std::array<int, 3> Dataset::image_shape() const {
  const ImageShape shape = rasterfeed::image_shape(impl_->sources[0]->spec.config);
  return {shape.channels, shape.height, shape.width};
}

SampleInfo Dataset::info(std::int64_t index) const {
  const SampleRef sample = (*impl_)[index];
  const Scenes& scenes = impl_->sources[sample.source]->scenes;
  const Place place = impl_->ego ? scenes.place_of_frame(sample.row) : scenes.place_of_agent(sample.row);
  return {.source = sample.source,
          .scene_index = static_cast<std::int64_t>(place.scene),
          .frame_index = static_cast<std::int64_t>(place.frame - scenes.scene_frames[place.scene].begin),
          .timestamp = scenes.frame_timestamp[place.frame],
          .track_id = impl_->ego ? -1 : static_cast<std::int64_t>(scenes.track_id_of(place.scene, sample.row)),
          .agent_class = impl_->ego ? AgentClass::car : scenes.agent_class[sample.row]};
}

std::vector<std::int64_t> Dataset::scene_indices(std::int64_t scene, std::int64_t source) const {
  const Scenes& scenes = scenes_of(*impl_, source);
  require_within(scene, scenes.scene_frames.size(), "scene");
  return indices_of_rows(*impl_, source, impl_->ego ? scenes.scene_frames[scene] : scenes.scene_agents[scene]);
}

std::vector<std::int64_t> Dataset::frame_indices(std::int64_t frame, std::int64_t source) const {
  const Scenes& scenes = scenes_of(*impl_, source);
  const auto kept = static_cast<std::int64_t>(impl_->sources[source]->spec.frame_limit);
  require_within(frame, kept == 0 ? scenes.frame_ego.size() : kept * scenes.scene_frames.size(), "frame");
  return indices_of_frame(*impl_, source, kept == 0 ? frame : scenes.scene_frames[frame / kept].begin + frame % kept);
}

std::int64_t Dataset::find(std::int64_t scene, std::int64_t frame_index, std::int64_t track_id,
                           std::int64_t source) const {
  const Scenes& scenes = scenes_of(*impl_, source);
  require_within(scene, scenes.scene_frames.size(), "scene");
  require_within(frame_index, scenes.scene_frames[scene].size(), "frame");
  for (const std::int64_t index : indices_of_frame(*impl_, source, scenes.scene_frames[scene].begin + frame_index)) {
    if (info(index).track_id == track_id) return index;
  }
  fail(ErrorKind::index, "track {} has no sample in frame {} of scene {}", track_id, frame_index, scene);
}

std::string Dataset::scenario_id(std::int64_t scene, std::int64_t source) const {
  require_within(scene, scenes_of(*impl_, source).scene_frames.size(), "scene");
  const auto& scenarios = impl_->sources[source]->scenarios;
  return scenarios ? scenarios->scene_name[scene] : std::to_string(scene);
}

std::string Dataset::original_track_id(std::int64_t scene, std::int64_t track_id, std::int64_t source) const {
  const Scenes& scenes = scenes_of(*impl_, source);
  require_within(scene, scenes.scene_frames.size(), "scene");
  const auto& scenarios = impl_->sources[source]->scenarios;
  if (!scenarios && track_id == -1) return "-1";
  const Rows tracks = scenes.scene_tracks[scene];
  const auto ids = scenes.track_id.rows(tracks.begin, tracks.end);
  std::uint64_t track = std::ranges::find(ids, static_cast<std::uint64_t>(track_id)) - ids.begin();
  if (track_id == -1 && scenes.scene_ego_track) track = (*scenes.scene_ego_track)[scene];
  if (track >= ids.size()) fail(ErrorKind::index, "there is no track {} in scene {}", track_id, scene);
  return scenarios ? scenarios->track_name[tracks.begin + track] : std::to_string(ids[track]);
}

std::vector<std::string> Dataset::skipped() const {
  std::vector<std::string> lines;
  for (const auto& source : impl_->sources) {
    for (std::uint64_t i = 0; source->scenarios && i < source->scenarios->skipped_error.size(); ++i) {
      lines.push_back(source->scenarios->skipped_error[i]);
    }
  }
  return lines;
}

}  // namespace rasterfeed
