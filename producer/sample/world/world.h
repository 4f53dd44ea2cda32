#pragma once

#include <algorithm>
#include <bitset>
#include <cmath>

#include "common/store/satellite_image.h"
#include "producer/sample/world/arrays.h"

namespace rasterfeed {

/// Where one state lies: in a frame's pose of the ego, or in a row of the scene's `agents`.
struct StateRef {
  bool ego;
  std::uint64_t at;  ///< The frame, or the row.
};

struct State {
  Point position;
  double yaw;
};

/// The faces of traffic lights that are lit in one frame.
class ActiveFaces {
 public:
  explicit ActiveFaces(std::span<const std::uint64_t> ids = {}) : ids_(ids) {
    for (const std::uint64_t id : ids) maybe_[id % maybe_.size()] = true;
  }

  bool empty() const { return ids_.empty(); }
  bool contains(std::uint64_t id) const { return maybe_[id % maybe_.size()] && std::ranges::count(ids_, id) > 0; }

 private:
  std::span<const std::uint64_t> ids_;
  std::bitset<4096> maybe_;  ///< A quick filter, indexed by the low bits of an id, which is a hash.
};

/// What one sample can see: a scene, its map and its satellite image. Fields and layers read only this, so they need
/// not know whether it comes from a store or from memory. It is cheap to make, and lives for one sample.
class World {
 public:
  explicit World(const SceneArrays& scene, const MapArrays& map = {}, const SatelliteImage* satellite = nullptr)
      : scene_(scene), map_(map), satellite_(satellite) {}

  /// Another scene on the same map.
  World with_scene(const SceneArrays& scene) const { return World(scene, map_, satellite_); }

  const SceneArrays& scene() const { return scene_; }
  const Conventions& conventions() const { return scene_.conventions; }
  std::uint64_t frames() const { return std::min<std::uint64_t>(scene_.ego_poses.size(), scene_.frame_limit); }

  /// A frame's rows among the scene's `agents`.
  Rows rows_in(std::uint64_t frame) const { return rows_of(scene_.agent_starts, place_of(frame)); }
  Agents agents_in(std::uint64_t frame) const {
    const Rows rows = rows_in(frame);
    return scene_.agents.part(rows.begin, rows.size());
  }
  /// The first of `rows` that belongs to this track, whatever its probability.
  std::optional<std::uint64_t> find_row(std::uint32_t track, Rows rows) const;
  /// Prefetches the first of a frame's tracks, since long-lived tracks mostly come first.
  void prefetch_tracks(std::uint64_t frame) const {
    const Rows rows = rows_in(frame);
    __builtin_prefetch(scene_.agents.tracks.data() + rows.begin);
    __builtin_prefetch(scene_.agents.tracks.data() + std::min(rows.begin + 16, rows.end));
  }
  std::uint64_t track_id(std::uint32_t track) const;

  const EgoPose& ego_pose(std::uint64_t frame) const {
    const std::uint64_t edited = frame - scene_.first_edited_ego_pose;
    return edited < scene_.edited_ego_poses.size() ? scene_.edited_ego_poses[edited] : scene_.ego_poses[frame];
  }
  /// An ego that is a track has no pose in the frames that lack its state.
  bool has_ego_pose(std::uint64_t frame) const { return !conventions().ego_is_track || !std::isnan(ego_pose(frame).x); }
  State state(StateRef ref) const {
    if (!ref.ego) return {scene_.agents.centroids[ref.at], scene_.agents.yaws[ref.at]};
    const EgoPose& pose = ego_pose(ref.at);
    return {{pose.x, pose.y}, pose.yaw};
  }
  /// The row's number in its part of the store, or `no_row` if it was edited.
  std::uint64_t source_row(std::uint64_t row) const {
    if (scene_.source_rows.empty()) return scene_.agent_starts[0] + row;
    return scene_.source_rows[row] < SceneArrays::moved ? scene_.source_rows[row] : SceneArrays::no_row;
  }
  /// The start of a message about a row.
  std::string describe_row(std::uint64_t row) const;
  /// The row's place among the scene's stored rows, by which its details are found. A row that was edited has none.
  std::optional<std::uint64_t> stored_row(std::uint64_t row) const {
    const std::uint64_t source = source_row(row);
    return source != SceneArrays::no_row ? std::optional(source - scene_.details.first_row) : std::nullopt;
  }
  /// The error for a state that is not finite, or is too large.
  [[noreturn]] void refuse(StateRef ref) const;

  const SceneDetails& details() const { return scene_.details; }
  // These four give NaN for what is not known. The ego's values are those of its track, if it is one.
  double z_of(StateRef ref) const;
  Velocity velocity_of(StateRef ref) const;
  /// The measured velocity of an agent that was absent from the previous frame. The details need not be open.
  Velocity entry_velocity_of(StateRef ref) const;
  /// The value of the state, of its track or of the scene, as the attribute's scope says. A text gives its word's
  /// number.
  double number_of(const Attribute& attribute, StateRef ref) const;
  /// Like number_of(), but returns the value as it is stored, or `no_value`.
  std::int64_t value_of(const Attribute& attribute, StateRef ref) const;

  const FeatureMap& features() const { return map_.features; }
  /// As `light_of`, for a lane among the features. A face that the map gives no colour counts as dark.
  FaceColour feature_light(std::uint32_t lane, const ActiveFaces& active) const;

  const MapArrays& map() const { return map_; }
  /// The shapes whose bounds lie within `reach` of the point on both axes, in map order. They are valid until this
  /// thread's next call.
  std::span<const std::uint32_t> shapes_near(Point point, double reach) const;
  /// A shape's rows in the map's `x` and `y`.
  Rows points_of(std::uint32_t shape) const { return rows_of(map_.point_starts, shape); }

  ActiveFaces active_faces(std::uint64_t frame) const;
  /// The highest colour among the lane's active faces.
  FaceColour light_of(std::uint32_t lane, const ActiveFaces& active) const {
    FaceColour light = FaceColour::none;
    const Rows faces = rows_of(map_.face_starts, lane);
    for (std::uint64_t face = faces.begin; face < faces.end; ++face) {
      if (active.contains(map_.face_ids[face])) light = std::max(light, colour_of(face, lane));
    }
    return light;
  }

  /// Call this only if the config draws the satellite image.
  const SatelliteImage& satellite() const { return *satellite_; }

 private:
  static Rows rows_of(std::span<const std::uint64_t> starts, std::uint64_t owner) {
    return {starts[owner] - starts[0], starts[owner + 1] - starts[0]};
  }
  /// The frame's index among the frames whose agents and lights are held.
  std::uint64_t place_of(std::uint64_t frame) const {
    if (frame - scene_.first_frame >= scene_.agent_starts.size() - 1) refuse_frame(frame);
    return frame - scene_.first_frame;
  }
  std::optional<std::uint64_t> agent_row_of(StateRef ref) const;
  std::optional<std::uint64_t> stored_row_of(StateRef ref) const;
  [[noreturn]] void refuse_frame(std::uint64_t frame) const;
  FaceColour colour_of(std::uint64_t face, std::uint32_t lane) const;

  SceneArrays scene_;
  MapArrays map_;
  const SatelliteImage* satellite_;
};

}  // namespace rasterfeed
