#include "producer/sample/world/store_reader.h"

#include "common/store/contents.h"

namespace rasterfeed {
namespace {

/// The rows of a column that these starts refer to.
template <typename Row>
std::span<const Row> rows_for(std::span<const std::uint64_t> starts, const Column<Row>& column) {
  return column.rows(starts.front(), starts.back());
}

}  // namespace

MapReader::MapReader(const SourceSpec& source, double reach) : maps_(source.maps_folder) {
  maps_.folder.set_source(source.paths.maps);
  if (maps_.map_shapes.size() != 1) return;
  only_map_ = arrays_of(0);
  grid_ = std::make_unique<ShapeGrid>(only_map_.bounds, reach);
  only_map_.grid = grid_.get();
}

MapArrays MapReader::arrays_of(std::uint64_t map) const {
  const Rows shapes = maps_.map_shapes[map];
  const auto point_starts = maps_.shape_points.starts(shapes);
  const auto face_starts = maps_.shape_faces.starts(shapes);
  return {.name = maps_.folder.source(),
          .kinds = maps_.shape_kind.rows(shapes.begin, shapes.end),
          .bounds = maps_.shape_bounds.rows(shapes.begin, shapes.end),
          .point_starts = point_starts,
          .x = rows_for(point_starts, maps_.point_x),
          .y = rows_for(point_starts, maps_.point_y),
          .face_starts = face_starts,
          .face_ids = rows_for(face_starts, maps_.face_id),
          .face_colours = rows_for(face_starts, maps_.face_colour)};
}

StoreReader::StoreReader(const SourceSpec& source, std::shared_ptr<const MapReader> maps, bool with_image)
    : scenes_(source.scenes_folder),
      maps_(std::move(maps)),
      with_image_(with_image),
      frame_limit_(source.frame_limit != 0 ? source.frame_limit : UINT64_MAX),
      frames_before_(std::uint64_t{1} * source.config.history_num_frames * source.config.history_step_size),
      frames_after_(std::uint64_t{1} * source.config.future_num_frames * source.config.future_step_size) {
  if (with_image && draws_photo(source.config)) photo_.emplace(source.photo_folder);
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
  const std::uint64_t history = std::max<std::uint64_t>(ego && !with_image_ ? 0 : frames_before_, 1);
  const std::uint64_t future = std::max<std::uint64_t>(ego ? 0 : frames_after_, 1);
  const std::uint64_t before = std::min(history, place.frame - all.begin);
  const std::uint64_t after = std::min(future, all.end - 1 - place.frame);
  const SceneArrays scene = arrays_of(place.scene, {place.frame - before, place.frame + after + 1});

  Focus focus{.frame = place.frame - all.begin};
  if (!ego) {
    const Rows in_frame = scenes_.frame_agents.rows_around(place.frame, sample.row);
    focus.row = (in_frame.begin - scene.agent_starts[0]) + (sample.row - in_frame.begin);
  }
  const MapArrays map = maps_ ? maps_->read(scenes_.scene_map[place.scene]) : MapArrays{};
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
          .agents = {rows_for(agent_starts, scenes_.agent_centroid), rows_for(agent_starts, scenes_.agent_extent),
                     rows_for(agent_starts, scenes_.agent_yaw), rows_for(agent_starts, scenes_.agent_probability),
                     rows_for(agent_starts, scenes_.agent_track), rows_for(agent_starts, scenes_.agent_class)},
          .face_starts = face_starts,
          .active_faces = rows_for(face_starts, scenes_.active_face)};
}

}  // namespace rasterfeed
