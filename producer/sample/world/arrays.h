#pragma once

#include "producer/sample/world/feature_map.h"
#include "producer/sample/world/scene_details.h"

/// The plain arrays that a World is made of. They own nothing: they point into a store, or into the caller's memory.
///
/// A list of *starts* has one more entry than it has owners, and gives owner i the rows from `starts[i]` up to
/// `starts[i + 1]`. Starts must ascend. They need not begin at 0: the arrays that they refer to begin at `starts[0]`.
namespace rasterfeed {

class StoreReader;

/// Agent rows, column by column.
struct Agents {
  std::size_t size() const { return tracks.size(); }
  Agents part(std::size_t first, std::size_t count) const {
    return {centroids.subspan(first, count),     extents.subspan(first, count), yaws.subspan(first, count),
            probabilities.subspan(first, count), tracks.subspan(first, count),  classes.subspan(first, count)};
  }

  std::span<const Point> centroids;
  std::span<const Extent> extents;
  std::span<const float> yaws;
  std::span<const float> probabilities;
  std::span<const std::uint32_t> tracks;  ///< Places in the scene's `track_ids`.
  std::span<const AgentClass> classes;
};

/// One scene. Its frames count from 0.
struct SceneArrays {
  std::string_view name;  ///< The user's data, for messages.
  Conventions conventions = lyft_conventions;
  std::uint64_t number = 0;
  std::uint64_t first_frame_row = 0;  ///< The place of frame 0 among the frames of all scenes, for messages.
  HostName host = {};
  std::span<const std::uint64_t> track_ids;
  std::uint32_t ego_track = no_track;

  std::span<const std::int64_t> timestamps;
  std::span<const EgoPose> ego_poses;
  std::uint64_t frame_limit = UINT64_MAX;  ///< Samples see no frame from this one on.

  /// Agents and lights may be given only for the frames from this one on that a sample can see.
  std::uint64_t first_frame = 0;
  std::span<const std::uint64_t> agent_starts;
  Agents agents;
  std::span<const std::uint64_t> face_starts;
  std::span<const std::uint64_t> active_faces;

  SceneDetails details;
  std::optional<std::span<const EntryVelocity>> entry_velocities;  ///< Sorted by row. If absent, the details are used.

  // Only an edited scene has these.
  static constexpr std::uint64_t no_row = UINT64_MAX;
  static constexpr std::uint64_t moved = 1ULL << 63;
  /// For each agent row, the stored one that it comes from, or `no_row`. It has the bit `moved` if the two differ.
  std::span<const std::uint64_t> source_rows;
  std::uint64_t first_edited_ego_pose = 0;  ///< From this frame on, the next member overrides `ego_poses`.
  std::span<const EgoPose> edited_ego_poses;
  /// Where the ego was before a perturbation moved it. That move is no part of its velocity.
  struct Unperturbed {
    std::uint64_t frame;
    EgoPose pose;
  };
  std::optional<Unperturbed> unperturbed;
  std::string_view id;                     ///< The source's own name for the scene. Empty if it has none.
  std::span<const TrackRole> track_roles;  ///< Empty for a source that marks no tracks.
  bool has_present = false;                ///< Whether a benchmark predicts from one of its frames.
  /// Gives a route the frames that this scene does not hold, without edits. Null for live frames.
  const StoreReader* reader = nullptr;
};

/// One map. Its shapes count from 0.
struct MapArrays {
  std::string_view name;
  std::span<const ShapeKind> kinds;
  std::span<const Bounds> bounds;
  std::span<const std::uint64_t> point_starts;
  std::span<const double> x, y;
  std::span<const std::uint64_t> face_starts;
  std::span<const std::uint64_t> face_ids;
  std::span<const FaceColour> face_colours;
  Grid grid;  ///< Without a grid, every shape is tested.

  FeatureMap features;  ///< A stream may have these without the shapes, or the shapes without these.
};

}  // namespace rasterfeed
