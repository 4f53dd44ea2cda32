#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/store/store.h"
#include "producer/sources/store/feature_rows.h"

namespace rasterfeed {

/// Points as Lyft stores them: centimetre steps east, north and up from an origin on the globe.
struct Deltas {
  std::array<std::vector<std::int32_t>, 3> cm;
};

/// Numbered as the fields of Lyft's message.
enum class ElementType { other = 0, segment = 1, lane = 3, traffic_control = 4, junction = 5 };

/// An element of semantic_map.pb, with the parts that are drawn read from it. The views point into the file's bytes.
struct MapElement {
  std::string_view id;
  std::optional<ShapeKind> shape;
  FaceColour colour = FaceColour::none;
  std::int32_t latitude_e7 = 0;
  std::int32_t longitude_e7 = 0;
  Deltas left;  ///< A lane's left boundary, or a crosswalk's corners.
  Deltas right;
  std::vector<std::string_view> controls;
  ElementType type = ElementType::other;
  std::string_view body;  ///< The message of that type.
};

using ElementsById = std::unordered_map<std::string_view, const MapElement*>;

std::vector<MapElement> parse_lyft_map(std::string_view bytes, const std::string& file);

/// Reads the origin of a traffic control, and its points into `left`. parse_lyft_map does so only for a crosswalk.
void read_control_points(std::string_view control, MapElement& element);

/// All but the points of a lane or a traffic control. `by_id` leads to a lane's road, which has its speed limit.
MapFeature read_lyft_feature(const MapElement& element, const ElementsById& by_id);

}  // namespace rasterfeed
