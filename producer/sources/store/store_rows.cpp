#include "producer/sources/store/store_rows.h"

namespace rasterfeed {

void SceneRows::append_to(ColumnWriter& writer) const {
  writer.append_runs("scene_frames", scene_frames);
  writer.append_runs("scene_agents", scene_agents);
  writer.append_runs("scene_tracks", scene_tracks);
  writer.append("scene_map", scene_map);
  writer.append("scene_host", scene_host);
  writer.append_runs("frame_agents", frame_agents);
  writer.append_runs("frame_faces", frame_faces);
  writer.append("frame_timestamp", frame_timestamp);
  writer.append("frame_ego", frame_ego);
  writer.append("agent_centroid", agent_centroid);
  writer.append("agent_extent", agent_extent);
  writer.append("agent_yaw", agent_yaw);
  writer.append("agent_probability", agent_probability);
  writer.append("agent_track", agent_track);
  writer.append("agent_class", agent_class);
  writer.append("track_id", track_id);
  writer.append("active_face", active_face);
}

void MapRows::append_to(ColumnWriter& writer) const {
  writer.append_runs("map_shapes", map_shapes);
  writer.append("shape_kind", shape_kind);
  writer.append("shape_bounds", shape_bounds);
  writer.append_runs("shape_points", shape_points);
  writer.append_runs("shape_faces", shape_faces);
  writer.append("point_x", point_x);
  writer.append("point_y", point_y);
  writer.append("face_id", face_id);
  writer.append("face_colour", face_colour);
}

}  // namespace rasterfeed
