#pragma once

#include <cstdint>
#include <vector>

namespace rasterfeed {

/// The points of the maps that the cuda renderer keeps on the GPU, so that a sample names its shapes and does not carry
/// them. Only a map that all scenes of a source share is worth it.
struct ResidentMaps {
  static constexpr std::size_t most_points = 4 << 20;  ///< That is 64 MiB. Maps past it travel with each sample.

  std::vector<double> x, y;
  std::vector<std::uint32_t> starts;  ///< As in the StreamSpec.
};

}  // namespace rasterfeed
