#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// What the features of a map are. Stores hold these numbers, so a new value goes at the end of its list.
/// python/rasterfeed/importers/_names.py has the same lists.
namespace rasterfeed {

enum class FeatureKind : std::uint8_t {
  lane,  ///< It has a centre line, two boundaries or both, and may have an outline.
  crosswalk,
  drivable_area,
  road_line,
  road_edge,
  speed_bump,
  driveway,
  stop_sign,
  sidewalk,
  parking_zone,
  keep_clear_zone,
  stop_line,
  traffic_light,
  signal_face,
  other,
};

/// The type of a lane, of a marking or of a road's edge. Any of them may be unknown. A marking is a road line, or the
/// boundary of a lane.
enum class FeatureType : std::uint8_t {
  unknown,
  // Of lanes.
  freeway,
  street,
  bike,
  bus,
  // Of markings. Where the two lines of a pair differ, the name is the source's: Waymo says only "passing", Argoverse
  // names both lines, and for Lyft the first word is the line that is nearer to the lane.
  unmarked,
  broken_white,
  solid_white,
  double_solid_white,
  double_broken_white,
  broken_solid_white,
  solid_broken_white,
  broken_yellow,
  solid_yellow,
  double_solid_yellow,
  double_broken_yellow,
  broken_solid_yellow,
  solid_broken_yellow,
  passing_yellow,
  solid_blue,
  curb,
  red_curb,
  yellow_curb,
  // Of road edges.
  boundary,
  median,
};

inline constexpr std::array<std::string_view, 25> feature_type_names = {"unknown",
                                                                        "freeway",
                                                                        "street",
                                                                        "bike",
                                                                        "bus",
                                                                        "unmarked",
                                                                        "broken_white",
                                                                        "solid_white",
                                                                        "double_solid_white",
                                                                        "double_broken_white",
                                                                        "broken_solid_white",
                                                                        "solid_broken_white",
                                                                        "broken_yellow",
                                                                        "solid_yellow",
                                                                        "double_solid_yellow",
                                                                        "double_broken_yellow",
                                                                        "broken_solid_yellow",
                                                                        "solid_broken_yellow",
                                                                        "passing_yellow",
                                                                        "solid_blue",
                                                                        "curb",
                                                                        "red_curb",
                                                                        "yellow_curb",
                                                                        "boundary",
                                                                        "median"};

constexpr bool is_lane_type(FeatureType type) { return type <= FeatureType::bus; }
constexpr bool is_marking_type(FeatureType type) {
  return type == FeatureType::unknown || (type >= FeatureType::unmarked && type <= FeatureType::yellow_curb);
}
constexpr bool is_edge_type(FeatureType type) {
  return type == FeatureType::unknown || type == FeatureType::boundary || type == FeatureType::median;
}

}  // namespace rasterfeed
