#include "producer/sample/world/store_reader.h"

#include "common/store/contents.h"

namespace rasterfeed {

StoreReader::StoreReader(const SourceSpec& source, std::shared_ptr<const MapReader> maps, bool with_image)
    : scenes_(source.scenes_folder),
      maps_(std::move(maps)),
      with_image_(with_image),
      keys_see_agents_(source.config.inputs != Inputs::raster || !source.details_folder.empty()),
      frame_limit_(source.frame_limit != 0 ? source.frame_limit : UINT64_MAX),
      frames_before_(history_frames(source.config)),
      frames_after_(std::uint64_t{1} * source.config.future_num_frames * source.config.future_step_size),
      in_image_(with_image ? frames_in_image(source.config) : FramesSeen{}) {
  if (with_image && draws_photo(source.config)) photo_.emplace(source.photo_folder);
  if (!source.features_folder.empty()) features_.emplace(source);
  if (!source.details_folder.empty()) details_.emplace(source.details_folder);
  scenes_.folder.set_source(source.paths.scenes);
  if (photo_) photo_->folder.set_source(source.paths.photo);
  require_same_contents(source, scenes_.folder.source());
}

StoreReader::Reading StoreReader::read(SampleRef sample) const {
  const bool ego = sample.ego != 0;
  if (sample.row >= (ego ? scenes_.frame_ego.size() : scenes_.agent_yaw.size())) {
    fail(ErrorKind::index, "{}: there is no row {}", scenes_.folder.source(), sample.row);
  }
  const Place place = ego ? scenes_.place_of_frame(sample.row) : scenes_.place_of_agent(sample.row);
  const Rows all = scenes_.scene_frames.rows_around(place.scene, place.frame);
  // The recording vehicle's own path is not among the agent rows, so for it only the picture needs other frames' rows.
  // Every World has the frames next to its own.
  const bool is_pose_only = ego && !keys_see_agents_;
  const std::uint64_t history = std::max<std::uint64_t>(is_pose_only && !with_image_ ? 0 : frames_before_, 1);
  const std::uint64_t future = std::max<std::uint64_t>(is_pose_only ? 0 : frames_after_, 1);
  const std::uint64_t before = std::min(std::max(history, in_image_.before), place.frame - all.begin);
  const std::uint64_t after = std::min(std::max(future, in_image_.after), all.end - 1 - place.frame);
  const SceneArrays scene = arrays_of(place.scene, {place.frame - before, place.frame + after + 1});

  Focus focus{.frame = place.frame - all.begin};
  if (!ego) {
    const Rows in_frame = scenes_.frame_agents.rows_around(place.frame, sample.row);
    focus.row = (in_frame.begin - scene.agent_starts[0]) + (sample.row - in_frame.begin);
  }
  MapArrays map = maps_ ? maps_->read(scenes_.scene_map[place.scene]) : MapArrays{};
  if (features_) map.features = features_->read_for(place.scene);
  return {World(scene, map, photo()), focus};
}

SceneArrays StoreReader::arrays_of(std::uint64_t scene, Rows frames) const {
  const Rows all = scenes_.scene_frames[scene];
  const Rows tracks = scenes_.scene_tracks[scene];
  const auto agent_starts = scenes_.frame_agents.starts(frames);
  const auto face_starts = scenes_.frame_faces.starts(frames);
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
          .agents = {scenes_.agent_centroid.rows_for(agent_starts), scenes_.agent_extent.rows_for(agent_starts),
                     scenes_.agent_yaw.rows_for(agent_starts), scenes_.agent_probability.rows_for(agent_starts),
                     scenes_.agent_track.rows_for(agent_starts), scenes_.agent_class.rows_for(agent_starts)},
          .face_starts = face_starts,
          .active_faces = scenes_.active_face.rows_for(face_starts),
          .details = details_ ? details_->read(scenes_, scene) : SceneDetails{},
          .id = scenarios_ ? scenarios_->scene_name.view(scene) : std::string_view()};
}

}  // namespace rasterfeed
