#pragma once

#include <string_view>
#include <vector>

#include "common/store/store.h"

namespace rasterfeed {

/// Points as Lyft stores them: centimetre steps east, north and up from an origin on the globe.
struct Deltas {
  std::array<std::vector<std::int32_t>, 3> cm;
};

/// The parts of an element of semantic_map.pb that are drawn. The views point into the file's bytes.
struct MapElement {
  std::string_view id;
  std::optional<ShapeKind> shape;
  FaceColour colour = FaceColour::none;
  std::int32_t latitude_e7 = 0;
  std::int32_t longitude_e7 = 0;
  Deltas left;  ///< A lane's left boundary, or a crosswalk's corners.
  Deltas right;
  std::vector<std::string_view> controls;
};

std::vector<MapElement> parse_lyft_map(std::string_view bytes, const std::string& file);

}  // namespace rasterfeed
