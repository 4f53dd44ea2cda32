#pragma once

#include <algorithm>
#include <optional>

#include "common/config/config.h"

/// What a layer can show, beside the agents of one class.
namespace rasterfeed {

enum class Element {
  drivable_area,
  driveway,
  lane_area,
  lane_boundary,
  lane_centre,
  road_line,
  road_edge,
  speed_bump,
  crosswalk,
  crosswalk_area,
  stop_sign,
  green_light,
  yellow_light,
  red_light,
  agents,
  subject,
  road_area,
  lane,
  lane_direction,
  route,
};

inline constexpr auto element_names = std::to_array<std::string_view>(
    {"drivable_area", "driveway",  "lane_area",      "lane_boundary", "lane_centre",    "road_line",    "road_edge",
     "speed_bump",    "crosswalk", "crosswalk_area", "stop_sign",     "green_light",    "yellow_light", "red_light",
     "agents",        "subject",   "road_area",      "lane",          "lane_direction", "route"});

/// The colours of the default map.
namespace map_colours {
inline constexpr std::array drivable_area = {120, 120, 130};
inline constexpr std::array driveway = {210, 210, 215};
inline constexpr std::array lane = {17, 17, 31};
inline constexpr std::array marking = {255, 217, 82};
inline constexpr std::array road_edge = {140, 70, 170};
inline constexpr std::array speed_bump = {0, 170, 200};
inline constexpr std::array crosswalk = {255, 117, 69};
inline constexpr std::array stop_sign = {190, 0, 0};
inline constexpr std::array green_light = {0, 255, 0};
inline constexpr std::array yellow_light = {255, 255, 0};
inline constexpr std::array red_light = {255, 0, 0};
}  // namespace map_colours

inline constexpr int most_paints = 1024;

template <typename Named, std::size_t count>
std::optional<Named> find_named(const std::array<std::string_view, count>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Named>(found - names.begin()));
}

}  // namespace rasterfeed
