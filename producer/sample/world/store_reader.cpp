#include "producer/sample/world/store_reader.h"

#include <atomic>

#include "common/store/contents.h"
#include "producer/sample/world/clock.h"

namespace rasterfeed {
namespace {

Agents agents_for(const Scenes& scenes, const Starts& agent_starts) {
  return {scenes.agent_centroid.rows_for(agent_starts), scenes.agent_extent.rows_for(agent_starts),
          scenes.agent_yaw.rows_for(agent_starts),      scenes.agent_probability.rows_for(agent_starts),
          scenes.agent_track.rows_for(agent_starts),    scenes.agent_class.rows_for(agent_starts)};
}

FramesSeen either(FramesSeen a, FramesSeen b) { return {std::max(a.before, b.before), std::max(a.after, b.after)}; }

/// The frames whose agents a sample needs. Every World has the frames next to its own.
FramesSeen frames_for(const SourceSpec& source, const Conventions& conventions, bool ego, bool with_image) {
  const Config& config = source.config;
  const FramesSeen picture = either({1, 1}, with_image ? frames_in_image(config) : FramesSeen{});
  // The path of Lyft's ego is not among the agent rows.
  const bool keys_see_agents =
      !ego || conventions.ego_is_track || source.reads_agent_paths != 0 || !source.details_folder.empty();
  if (!keys_see_agents) return picture;
  // l5kit's own velocities look no further back than the history, and closed loops pay for every frame that is held.
  const bool has_only_l5kit_keys =
      conventions.follows_l5kit && source.reads_agent_paths == 0 && config.history_step_size == 1;
  return either(picture, {has_only_l5kit_keys ? history_frames(config) : lookback_frames(config),
                          std::uint64_t{1} * config.future_num_frames * config.future_step_size});
}

std::atomic<std::uint64_t> readers_made;

}  // namespace

StoreReader::StoreReader(const SourceSpec& source, std::shared_ptr<const MapReader> maps, bool with_image,
                         Rebuild rebuild)
    : scenes_(source.scenes_folder, std::move(rebuild)),
      maps_(std::move(maps)),
      frame_limit_(source.frame_limit != 0 ? source.frame_limit : UINT64_MAX),
      ego_frames_(frames_for(source, scenes_.conventions, true, with_image)),
      agent_frames_(frames_for(source, scenes_.conventions, false, with_image)),
      seconds_seen_(source.config.seconds_seen),
      step_time_(source.config.step_time),
      serial_(++readers_made) {
  if (with_image && draws_satellite(source.config)) satellite_.emplace(source.satellite_folder);
  if (!source.features_folder.empty()) features_.emplace(source);
  if (!source.details_folder.empty()) recorded_.emplace(details_.emplace(source.details_folder).columns());
  scenes_.conventions.has_nominal_rate = source.has_nominal_rate != 0;
  scenes_.folder.set_source(source.paths.scenes);
  if (satellite_) satellite_->folder.set_source(source.paths.satellite);
  require_same_contents(source, scenes_.folder.source());
}

StoreReader::Result StoreReader::read(SampleRef sample) const {
  const bool names_frame = sample.ego != 0 || sample.edits.bytes != 0;
  if (sample.row >= (names_frame ? scenes_.frame_ego.size() : scenes_.agent_yaw.size())) {
    fail(ErrorKind::index, "{}: there is no row {}", scenes_.folder.source(), sample.row);
  }
  const Place place = names_frame ? scenes_.place_of_frame(sample.row) : scenes_.place_of_agent(sample.row);
  const std::uint64_t since_key_frame = frames_since_key_frame(place);
  const FramesSeen seen =
      either(either(sample.ego != 0 ? ego_frames_ : agent_frames_, {since_key_frame + 1, 0}), frames_in_seconds(place));
  Result result{world_at(place, seen), {}};
  const SceneArrays& scene = result.world.scene();
  result.focus.frame = place.frame - scene.first_frame_row;
  result.key_frame = result.focus.frame - since_key_frame;
  if (!names_frame) {
    scenes_.frame_agents.rows_around(place.frame, sample.row);  // Called only for its check.
    result.focus.row = sample.row - scene.details.rows_before_part - scene.agent_starts[0];
  }
  return result;
}

FramesSeen StoreReader::frames_in_seconds(Place place) const {
  if (seconds_seen_ == SecondsSeen{}) return {};
  const Rows all = scenes_.scene_frames.rows_around(place.scene, place.frame);
  const Clock clock(scenes_.frame_timestamp.rows(all), scenes_.conventions, step_time_);
  return clock.frames_around(place.frame - all.begin, seconds_seen_);
}

FramesSeen StoreReader::frames_seen(std::uint64_t frame_row) const {
  if (seconds_seen_ == SecondsSeen{}) return agent_frames_;
  return either(agent_frames_, frames_in_seconds(scenes_.place_of_frame(frame_row)));
}

std::uint64_t StoreReader::frames_since_key_frame(Place place) const {
  const std::uint8_t step = scenarios_ && scenarios_->scene_key_step ? (*scenarios_->scene_key_step)[place.scene] : 1;
  return step > 1 ? (place.frame - scenes_.scene_frames.rows_around(place.scene, place.frame).begin) % step : 0;
}

World StoreReader::world_around(std::uint64_t frame_row, FramesSeen seen) const {
  return world_at(scenes_.place_of_frame(frame_row), seen);
}

World StoreReader::world_at(Place place, FramesSeen seen) const {
  const Rows all = scenes_.scene_frames.rows_around(place.scene, place.frame);
  const std::uint64_t before = std::min(seen.before, place.frame - all.begin);
  const std::uint64_t after = std::min(seen.after, all.end - 1 - place.frame);
  MapArrays map = maps_ ? maps_->read(scenes_.scene_map[place.scene]) : MapArrays{};
  if (features_) map.features = features_->read_for(place.scene);
  return World(arrays_of(place.scene, {place.frame - before, place.frame + after + 1}), map, satellite());
}

Rows StoreReader::frames_for_route(std::uint64_t frame_row) const {
  const std::uint64_t scene = scenes_.place_of_frame(frame_row).scene;
  Rows frames = scenes_.scene_frames.rows_around(scene, frame_row);
  if (frames.size() > frame_limit_) {
    // The frames after the last key frame are interpolated towards one that is cut off.
    const std::uint64_t last = frames.begin + frame_limit_ - 1;
    frames.end = last + 1 - frames_since_key_frame({scene, last});
  }
  // A long log is cut into minutes, and a route is made of the sample's minute and the two beside it. That bounds the
  // work for one sample, and lets a minute's samples share it.
  const double seconds = (static_cast<double>(scenes_.frame_timestamp[frames.end - 1]) -
                          static_cast<double>(scenes_.frame_timestamp[frames.begin])) /
                         1e9;
  const double rate = seconds > 0 ? std::clamp(static_cast<double>(frames.size()) / seconds, 1.0, 1000.0) : 10;
  const auto minute = static_cast<std::uint64_t>(60 * rate);
  const std::uint64_t own = (std::min(frame_row, frames.end - 1) - frames.begin) / minute * minute;
  return {frames.begin + own - std::min(own, minute), std::min(frames.end, frames.begin + own + 2 * minute)};
}

World StoreReader::recording(Rows frame_rows) const {
  return World(arrays_of(scenes_.place_of_frame(frame_rows.begin).scene, frame_rows));
}

/// A rollout may have added the track, and then it has no row.
std::optional<std::uint64_t> StoreReader::named_track(std::uint64_t scene, std::uint32_t track) const {
  const Rows tracks = scenes_.scene_tracks[scene];
  return scenarios_ && track < tracks.size() ? std::optional(tracks.begin + track) : std::nullopt;
}

std::string_view StoreReader::track_name(std::uint64_t scene, std::uint32_t track) const {
  const std::optional<std::uint64_t> row = named_track(scene, track);
  return row ? scenarios_->track_name.view(*row) : std::string_view();
}

std::string_view StoreReader::track_type(std::uint64_t scene, std::uint32_t track) const {
  const std::optional<std::uint64_t> row = named_track(scene, track);
  return row && details_ ? details_->columns().track_type.view(*row) : std::string_view();
}

std::string_view StoreReader::word_of(std::uint64_t scene, const Attribute& attribute) const {
  const bool is_text = attribute.kind == AttributeKind{AttributeScope::scene, AttributeType::text};
  if (!details_ || !is_text || attribute.values.empty() || attribute.values[0] < 0) return {};
  return details_->columns().word_of(scene, attribute.values[0]);
}

Agents StoreReader::agents_of(Rows frame_rows) const {
  return agents_for(scenes_, scenes_.frame_agents.starts(frame_rows));
}

std::optional<std::span<const EntryVelocity>> StoreReader::entry_velocities_of(std::uint64_t scene) const {
  if (!scenarios_ || !scenarios_->scene_entries || !scenarios_->entry_velocity) return std::nullopt;
  return scenarios_->entry_velocity->rows((*scenarios_->scene_entries)[scene]);
}

SceneArrays StoreReader::arrays_of(std::uint64_t scene, Rows frames) const {
  const Rows all = scenes_.scene_frames[scene];
  const Rows tracks = scenes_.scene_tracks[scene];
  const auto agent_starts = scenes_.frame_agents.starts(frames);
  const auto face_starts = scenes_.frame_faces.starts(frames);
  SceneDetails details = details_ ? details_->read(scenes_, scene) : SceneDetails{};
  details.rows_before_part = agent_starts.base;
  details.first_row = scenes_.scene_agents[scene].begin - agent_starts.base;
  return {.name = scenes_.folder.source(),
          .conventions = scenes_.conventions,
          .number = scene,
          .first_frame_row = all.begin,
          .host = scenes_.scene_host[scene],
          .track_ids = scenes_.track_id.rows(tracks.begin, tracks.end),
          .ego_track = scenes_.ego_track_of(scene),
          .timestamps = scenes_.frame_timestamp.rows(all.begin, all.end),
          .ego_poses = scenes_.frame_ego.rows(all.begin, all.end),
          .frame_limit = frame_limit_,
          .first_frame = frames.begin - all.begin,
          .agent_starts = agent_starts,
          .agents = agents_for(scenes_, agent_starts),
          .face_starts = face_starts,
          .active_faces = scenes_.active_face.rows_for(face_starts),
          .details = details,
          .entry_velocities = entry_velocities_of(scene),
          .id = scenarios_ ? scenarios_->scene_name.view(scene) : std::string_view(),
          .track_roles = scenarios_ ? scenarios_->track_role.rows(tracks) : std::span<const TrackRole>(),
          .has_present = scenarios_ && scenarios_->scene_present[scene] != no_frame,
          .reader = this};
}

}  // namespace rasterfeed
