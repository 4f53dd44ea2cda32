#include "consumer/dataset/dataset_impl.h"

#include <algorithm>
#include <numeric>

namespace rasterfeed {

void require_within(std::int64_t number, std::uint64_t count, std::string_view what) {
  if (number < 0 || static_cast<std::uint64_t>(number) >= count) {
    fail(ErrorKind::index, "there is no {} {}: they are numbered from 0, and there are {}", what, number, count);
  }
}

AgentClass ego_class(const Scenes& scenes, Place place) {
  const std::uint32_t track = scenes.ego_track_of(place.scene);
  if (track == no_track) return AgentClass::car;
  const Rows rows = scenes.frame_agents[place.frame];
  const auto tracks = scenes.agent_track.rows(rows.begin, rows.end);
  const auto found = std::ranges::find(tracks, track);
  return found == tracks.end() ? AgentClass::car : scenes.agent_class[rows.begin + (found - tracks.begin())];
}

std::string scene_name(const OpenSource& source, std::uint64_t scene) {
  return source.scenarios ? source.scenarios->scene_name[scene] : std::to_string(scene);
}

void require_ego(const OpenSource& source, std::uint64_t scene) {
  if (!source.scenes.conventions.ego_is_track || source.scenes.ego_track_of(scene) != no_track) return;
  fail_input("{}: scenario {} names no ego; use an agent dataset, or a scene spec with other subjects",
             source.request.source, scene_name(source, scene));
}

std::int64_t Dataset::Impl::normalised(std::int64_t index) const {
  if (index < -size || index >= size) {
    fail(ErrorKind::index, "index {} is outside the dataset, which has {} samples", index, size);
  }
  return index < 0 ? index + size : index;
}

Config Dataset::Impl::config(std::size_t number) const {
  Config settled = sources[number]->spec.config;
  if (settled.max_agents == 0) settled.max_agents = agent_capacity;
  return settled;
}

SourceSpec Dataset::Impl::spec(std::size_t number) const {
  SourceSpec settled = sources[number]->spec;
  settled.config = config(number);
  if (sources[number]->formats.needs().recorded) settled.has_nominal_rate = 1;  // So that each frame is a step.
  return settled;
}

std::size_t Dataset::Impl::checked_list_index(std::int64_t source) const {
  if (source != unstated_source) {
    require_within(source, listed.size(), "source");
    return source;
  }
  if (sources.size() > 1) {
    fail_input(
        "this dataset joins several sources, and each numbers its own scenes; say which source you mean, such as "
        "source=0. A batch has each sample's under the key \"source\"");
  }
  return 0;
}

std::int64_t Dataset::Impl::frames_in(std::size_t list_index, std::uint64_t scene) const {
  const std::uint64_t chop = listed[list_index].chop;
  return chop != 0 ? static_cast<std::int64_t>(chop) : source_at(list_index).frames_in(scene);
}

Place Dataset::Impl::place_of(Entry sample) const {
  const Scenes& scenes = source_at(sample.list_index).scenes;
  return ego ? scenes.place_of_frame(sample.row) : scenes.place_of_agent(sample.row);
}

Rows Dataset::Impl::rows_of_frame(std::size_t list_index, std::uint64_t frame) const {
  return ego ? Rows{frame, frame + 1} : source_at(list_index).scenes.frame_agents[frame];
}

Rows Dataset::Impl::rows_of_scene(std::size_t list_index, std::uint64_t scene) const {
  const Scenes& scenes = source_at(list_index).scenes;
  return ego ? scenes.scene_frames[scene] : scenes.scene_agents[scene];
}

bool Dataset::Impl::has_whole_future(std::int64_t index) const {
  const Entry sample = entry(normalised(index));
  const OpenSource& source = source_at(sample.list_index);
  const Place place = place_of(sample);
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

}  // namespace rasterfeed
