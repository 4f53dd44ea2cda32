#pragma once

#include <cmath>

#include "common/config/feature_types.h"
#include "common/store/grid.h"
#include "common/store/scenario_columns.h"

/// Maps as their sources have them: every feature, in the source's order, with its raw points. `Maps` holds what is
/// drawn of them. This store is built only on demand. Each member of `Features` is the column of that name.
namespace rasterfeed {

inline constexpr std::uint32_t no_feature = 0xffffffff;

/// Waymo's states in its order, and then those that it lacks. Lyft's faces are only `lit`, `dark` or `unknown`, and the
/// face's feature says what it shows.
enum class SignalState : std::uint8_t {
  unknown,
  red_arrow,
  yellow_arrow,
  green_arrow,
  red,
  yellow,
  green,
  flashing_red,
  flashing_yellow,
  lit,
  dark,
};

constexpr FaceColour colour_of(SignalState state) {
  using enum FaceColour;
  constexpr std::array colours = {none, red, yellow, green, red, yellow, green, red, yellow};
  return static_cast<std::size_t>(state) < colours.size() ? colours[static_cast<std::size_t>(state)] : none;
}

enum class LaneTurn : std::uint8_t { unknown, through, left, sharp_left, right, sharp_right, u_turn };

struct Feature {
  /// Bits of `flags`.
  static constexpr std::uint8_t in_junction = 1;
  static constexpr std::uint8_t interpolating = 2;          ///< Waymo's: the lane lies between two others.
  static constexpr std::uint8_t has_traffic_light = 4;      ///< Whether a `control` link leads to a light.
  static constexpr std::uint8_t sampled = 8;                ///< Waymo's: its lines have a point every half metre.
  static constexpr std::uint8_t on_route = 16;              ///< nuPlan's: the lane belongs to the ego's route.
  static constexpr std::uint8_t has_half_metre_steps = 32;  ///< Its `line` has no longer step, and few much shorter.

  std::uint64_t key = 0;     ///< The hash of its id, by which a scene's lights name it.
  double speed_limit = NAN;  ///< In metres per second.
  FeatureKind kind = FeatureKind::other;
  FeatureType type = FeatureType::unknown;
  FeatureType left_marking = FeatureType::unknown;  ///< Of a lane. If it changes along the lane, this is the first.
  FeatureType right_marking = FeatureType::unknown;
  LaneTurn turn = LaneTurn::unknown;         ///< Of a lane, or the arrow of a signal face.
  SignalState shows = SignalState::unknown;  ///< What a signal face means when it is lit.
  std::uint8_t flags = 0;
  std::uint8_t source_type = 0;  ///< For one of Lyft's traffic controls, the field number of its type.
};

/// A feature is made of parts, each of which is a run of points. A polygon keeps a closing point if the source has one.
enum class PartRole : std::uint8_t {
  line,     ///< A lane's centre line, the points of a road line or an edge, or the one point of a stop sign.
  left,     ///< A lane's boundary.
  right,    ///< A lane's boundary.
  outline,  ///< A polygon.
  hole,     ///< In the outline. Only this role may occur several times in a feature.
};

enum class LinkKind : std::uint8_t {
  successor,
  predecessor,
  left_neighbour,
  right_neighbour,
  left_boundary,   ///< The road line or edge beside a stretch of a lane.
  right_boundary,  ///< Likewise.
  control,         ///< From a lane to a sign, light, face or crosswalk that governs it.
  controlled,      ///< From a sign to its lanes, or from a traffic light to its faces.
  yields_to,
  left_marking,   ///< Has no target. From `first` centimetres along the boundary, the marking is `type`.
  right_marking,  ///< Likewise.
};

struct Link {
  /// A row among the map's ids. Its features come first, and then the ids that links name but the map lacks.
  std::uint32_t target = no_feature;
  /// The first and the last point of the lane, and of its neighbour, for which the link holds. -1 means not stated.
  std::int32_t first = -1, last = -1, target_first = -1, target_last = -1;
  LinkKind kind = LinkKind::successor;
  FeatureType type = FeatureType::unknown;  ///< Of a boundary or a marking.
  std::uint16_t unused = 0;
};

struct Features {
  static constexpr std::string_view kind = "features";
  explicit Features(const fs::path& path, Rebuild rebuild = {}) : folder(path, kind, std::move(rebuild)) {}

  /// Lyft's map is stored apart from any scenes, and serves them all.
  std::uint32_t map_of(std::uint64_t scene) const { return scene_map ? (*scene_map)[scene] : 0; }
  void read_ahead(std::uint64_t map) const {
    const Rows features = map_features[map];
    if (features.size() == 0 || features.size() >= least_items_for_grid) return;
    const Rows points = part_points.starts(feature_parts.starts(features).rows()).rows();
    for (const auto* axis : {&point_x, &point_y, &point_z}) axis->advise(Paging::read_ahead, points.begin, points.end);
  }

  ColumnFolder folder;
  std::optional<Column<std::uint32_t>> scene_map = folder.open_if_present<std::uint32_t>("scene_map");
  Offsets map_features{folder.open<std::uint64_t>("map_features")};
  Offsets map_ids{folder.open<std::uint64_t>("map_ids")};
  Offsets map_shapes{folder.open<std::uint64_t>("map_shapes")};
  Texts id{folder, "id"};
  Column<std::uint32_t> shape_feature{folder.open<std::uint32_t>("shape_feature")};  ///< For each drawn shape.
  Column<Feature> feature{folder.open<Feature>("feature")};
  Column<Bounds> feature_bounds{folder.open<Bounds>("feature_bounds")};
  Offsets feature_parts{folder.open<std::uint64_t>("feature_parts")};
  Offsets feature_links{folder.open<std::uint64_t>("feature_links")};
  Offsets feature_faces{folder.open<std::uint64_t>("feature_faces")};
  Column<PartRole> part_role{folder.open<PartRole>("part_role")};
  Offsets part_points{folder.open<std::uint64_t>("part_points")};
  Column<double> point_x{folder.open<double>("point_x")};
  Column<double> point_y{folder.open<double>("point_y")};
  Column<double> point_z{folder.open<double>("point_z")};  ///< NaN where the source has none.
  Column<Link> link{folder.open<Link>("link")};
  Column<std::uint64_t> face_id{folder.open<std::uint64_t>("face_id")};
  Column<FaceColour> face_colour{folder.open<FaceColour>("face_colour")};
  Grids grids{folder};
};

}  // namespace rasterfeed
