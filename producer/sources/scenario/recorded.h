#pragma once

#include <vector>

#include "common/store/details.h"

namespace rasterfeed {

/// A feature as its file describes it.
struct RecordedFeature {
  std::uint32_t place;        ///< Among its map's features.
  std::uint32_t points = 0;   ///< Of the file's line. A point that closes the gap to the next line may follow them.
  std::uint8_t reversed = 0;  ///< Whether the stored line runs against the file's.
  std::array<std::uint8_t, 7> unused = {};
  Feature feature = {};
};

/// What a scenario's file holds where the importer corrects it or leaves it out. Only the tables read these values, for
/// those who must reproduce another program's input. Some leak later frames, so no World can see them.
struct Recorded {
  std::vector<RawState> states = {};           ///< By track, then by frame.
  std::vector<RecordedFeature> features = {};  ///< By place.
  std::vector<Light> lights = {};              ///< One for each of the scenario's lights, or none.
};

}  // namespace rasterfeed
