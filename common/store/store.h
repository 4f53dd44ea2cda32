#pragma once

#include <array>
#include <optional>

#include "common/store/columns.h"
#include "common/store/conventions.h"
#include "rasterfeed/config.h"

/// The three kinds of column folder that make a store. Each member is the column of that name.
namespace rasterfeed {

struct Point {
  double x, y;
  bool operator==(const Point&) const = default;
};

struct EgoPose {
  double x, y, z, yaw;
};

using Extent = std::array<float, 3>;
inline constexpr int host_id_bytes = 70;
using HostName = std::array<char, host_id_bytes>;

inline constexpr std::uint32_t no_track = 0xffffffff;

/// Where a sample lies. All numbers count through the whole store.
struct Place {
  std::uint64_t scene;
  std::uint64_t frame;
};

/// The recorded scenes. This store is the same for any config.
struct Scenes {
  static constexpr std::string_view kind = "scenes";
  explicit Scenes(const fs::path& path, Rebuild rebuild = {}) : folder(path, kind, std::move(rebuild)) {}

  Place place_of_frame(std::uint64_t frame) const { return {scene_frames.owner_of(frame), frame}; }
  Place place_of_agent(std::uint64_t row) const {
    const std::uint64_t scene = scene_agents.owner_of(row);
    return {scene, frame_agents.owner_of(row, scene_frames[scene])};
  }
  std::uint64_t track_id_of(std::uint64_t scene, std::uint64_t row) const {
    return track_id[scene_tracks[scene].begin + agent_track[row]];
  }
  /// `no_track` if the ego is not among the scene's agents.
  std::uint32_t ego_track_of(std::uint64_t scene) const {
    return scene_ego_track ? (*scene_ego_track)[scene] : no_track;
  }
  void advise(Paging paging, std::uint64_t scene) const {
    const auto each = [paging](Rows rows, const auto&... columns) {
      (columns.advise(paging, rows.begin, rows.end), ...);
    };
    each(scene_frames[scene], frame_timestamp, frame_ego);
    each(scene_agents[scene], agent_centroid, agent_extent, agent_yaw, agent_probability, agent_track, agent_class);
  }

  ColumnFolder folder;
  Offsets scene_frames{folder.open<std::uint64_t>("scene_frames")};
  Offsets scene_agents{folder.open<std::uint64_t>("scene_agents")};
  Offsets scene_tracks{folder.open<std::uint64_t>("scene_tracks")};
  Column<std::uint32_t> scene_map{folder.open<std::uint32_t>("scene_map")};
  Column<HostName> scene_host{folder.open<HostName>("scene_host")};
  Offsets frame_agents{folder.open<std::uint64_t>("frame_agents")};
  Offsets frame_faces{folder.open<std::uint64_t>("frame_faces")};
  Column<std::int64_t> frame_timestamp{folder.open<std::int64_t>("frame_timestamp")};
  Column<EgoPose> frame_ego{folder.open<EgoPose>("frame_ego")};
  Column<Point> agent_centroid{folder.open<Point>("agent_centroid")};
  Column<Extent> agent_extent{folder.open<Extent>("agent_extent")};
  Column<float> agent_yaw{folder.open<float>("agent_yaw")};
  Column<float> agent_probability{folder.open<float>("agent_probability")};
  Column<std::uint32_t> agent_track{folder.open<std::uint32_t>("agent_track")};
  Column<AgentClass> agent_class{folder.open<AgentClass>("agent_class")};
  Column<std::uint64_t> track_id{folder.open<std::uint64_t>("track_id")};
  Column<std::uint64_t> active_face{folder.open<std::uint64_t>("active_face")};

  /// Only a store of scenarios has this column, so in format 1 it also says which conventions hold.
  std::optional<Column<std::uint32_t>> scene_ego_track = folder.open_if_present<std::uint32_t>("scene_ego_track");
  Conventions conventions = scene_ego_track ? scenario_conventions : lyft_conventions;
};

/// A polygon's last point is not its first again. Only `lane` and `lane_centre` have faces.
enum class ShapeKind : std::uint8_t {
  lane,           ///< Two boundaries: see boundary_points.
  crosswalk,      ///< A polygon.
  drivable_area,  ///< A polygon.
  lane_centre,    ///< A line.
  road_line,      ///< A line.
  road_edge,      ///< A line.
  speed_bump,     ///< A polygon.
  driveway,       ///< A polygon.
  stop_sign,      ///< A polygon.
  hole,           ///< A polygon that is cut out of the last shape before it that is no hole.
};

/// In rising priority: a lane shows the highest of its active faces.
enum class FaceColour : std::uint8_t { none, green, yellow, red };

struct Bounds {
  double min_x, min_y, max_x, max_y;
};

/// A lane's points are its left boundary, then its right one reversed, each resampled to this many.
inline constexpr std::size_t boundary_points = 20;

struct Maps {
  static constexpr std::string_view kind = "maps";
  explicit Maps(const fs::path& path, Rebuild rebuild = {}) : folder(path, kind, std::move(rebuild)) {}

  void read_ahead(std::uint64_t map) const {
    const Rows shapes = map_shapes[map];
    if (shapes.size() == 0) return;
    shape_bounds.advise(Paging::read_ahead, shapes.begin, shapes.end);
    for (const auto* axis : {&point_x, &point_y}) {
      axis->advise(Paging::read_ahead, shape_points[shapes.begin].begin, shape_points[shapes.end - 1].end);
    }
  }

  ColumnFolder folder;
  Offsets map_shapes{folder.open<std::uint64_t>("map_shapes")};
  Column<ShapeKind> shape_kind{folder.open<ShapeKind>("shape_kind")};
  Column<Bounds> shape_bounds{folder.open<Bounds>("shape_bounds")};
  Offsets shape_points{folder.open<std::uint64_t>("shape_points")};
  Offsets shape_faces{folder.open<std::uint64_t>("shape_faces")};
  Column<double> point_x{folder.open<double>("point_x")};
  Column<double> point_y{folder.open<double>("point_y")};
  Column<std::uint64_t> face_id{folder.open<std::uint64_t>("face_id")};
  Column<FaceColour> face_colour{folder.open<FaceColour>("face_colour")};
};

/// The agent rows of an AgentDataset, ascending.
struct Selection {
  static constexpr std::string_view kind = "selection";
  explicit Selection(const fs::path& path, Rebuild rebuild = {}) : folder(path, kind, std::move(rebuild)) {}

  ColumnFolder folder;
  Column<std::uint64_t> agent_row{folder.open<std::uint64_t>("agent_row")};
};

}  // namespace rasterfeed
