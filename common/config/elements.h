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
};

inline constexpr auto element_names = std::to_array<std::string_view>(
    {"drivable_area", "driveway", "lane_area", "lane_boundary", "lane_centre", "road_line", "road_edge", "speed_bump",
     "crosswalk", "crosswalk_area", "stop_sign", "green_light", "yellow_light", "red_light", "agents", "subject"});

inline constexpr int most_paints = 1024;

template <typename Named, std::size_t count>
std::optional<Named> find_named(const std::array<std::string_view, count>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Named>(found - names.begin()));
}

}  // namespace rasterfeed
