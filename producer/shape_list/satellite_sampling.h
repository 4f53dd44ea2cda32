#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace rasterfeed {

/// Two neighbouring columns or rows of the turned window, and their weights in 2048ths.
struct Tap {
  std::array<int, 2> at;
  std::array<int, 2> weight;
};

struct SatelliteCrop {
  const std::uint32_t* window;  ///< 0x00BBGGRR. Beyond `side` pixels either way it counts as black.
  std::ptrdiff_t pitch;
  int side;
  /// Column i and row j of the turned window come from (cosine i - sine j, sine i + cosine j) + origin.
  double cosine, sine;
  std::array<double, 2> origin;
  std::span<const Tap> column_taps, row_taps;  ///< Ascending, one for each column and row of the result.
  bool upside_down;
};

/// Turns and scales with the rounding of OpenCV 4, into three planes.
void sample_satellite(const SatelliteCrop& crop, std::uint8_t* planes, std::ptrdiff_t pitch,
                      std::ptrdiff_t plane_bytes);

}  // namespace rasterfeed
