#pragma once

#include <algorithm>
#include <cmath>

#include "common/store/store.h"
#include "producer/sources/store/column_writer.h"

/// Every importer turns its data into these: whole scenes and whole maps, in the store's columns. Where the store has
/// a column of offsets, these hold the length of each run.
namespace rasterfeed {

struct SceneRows {
  void append_to(ColumnWriter& writer) const;

  std::vector<std::uint64_t> scene_frames, scene_agents, scene_tracks;
  std::vector<std::uint32_t> scene_map;
  std::vector<HostName> scene_host;
  std::vector<std::uint64_t> frame_agents, frame_faces;
  std::vector<std::int64_t> frame_timestamp;
  std::vector<EgoPose> frame_ego;
  std::vector<Point> agent_centroid;
  std::vector<Extent> agent_extent;
  std::vector<float> agent_yaw, agent_probability;
  std::vector<std::uint32_t> agent_track;
  std::vector<AgentClass> agent_class;
  std::vector<std::uint64_t> track_id, active_face;
};

struct MapRows {
  void append_to(ColumnWriter& writer) const;

  std::vector<std::uint64_t> map_shapes;
  std::vector<ShapeKind> shape_kind;
  std::vector<Bounds> shape_bounds;
  std::vector<std::uint64_t> shape_points, shape_faces;
  std::vector<double> point_x, point_y;
  std::vector<std::uint64_t> face_id;
  std::vector<FaceColour> face_colour;
};

inline constexpr Bounds empty_bounds{INFINITY, INFINITY, -INFINITY, -INFINITY};

inline void grow(Bounds& box, double x, double y) {
  box = {std::min(box.min_x, x), std::min(box.min_y, y), std::max(box.max_x, x), std::max(box.max_y, y)};
}

/// Scenes and maps name a traffic light's face by this number.
inline std::uint64_t face_number(std::string_view id) { return hash_bytes(id.data(), id.size()); }

}  // namespace rasterfeed
