#pragma once

#include <array>

#include "common/store/details.h"

/// Rows of `Details` that keep what a file said where its importer corrected it.
namespace rasterfeed {

/// A feature as its file describes it.
struct RecordedFeature {
  std::uint32_t place;        ///< Among its map's features.
  std::uint32_t points = 0;   ///< Of the file's line. A point that closes the gap to the next line may follow them.
  std::uint8_t reversed = 0;  ///< Whether the stored line runs against the file's.
  /// A lane's boundary that ran against the lane, and is stored reversed. `line` means neither.
  PartRole turned = PartRole::line;
  std::array<std::uint8_t, 6> unused = {};
  Feature feature = {};
};

/// What the summary in a file of ScenarioNet says of a track's whole life.
struct RecordedTrack {
  std::uint64_t track;
  double moving_distance, valid_share;  ///< NaN where the summary lacks them.
};

}  // namespace rasterfeed
