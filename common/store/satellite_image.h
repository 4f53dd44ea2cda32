#pragma once

#include <array>

#include "common/store/columns.h"

namespace rasterfeed {

struct SatelliteHead {
  std::uint64_t rows;
  std::uint64_t columns;
  /// From world x, y, z and 1 to the satellite image's row, then its column.
  std::array<std::array<double, 4>, 2> pixel_from_world;
};

/// A satellite image, decoded.
struct SatelliteImage {
  static constexpr std::string_view kind = "photo";
  explicit SatelliteImage(const fs::path& path) : folder(path, kind) {}

  ColumnFolder folder;
  Column<SatelliteHead> photo_head{folder.open<SatelliteHead>("photo_head")};
  Column<std::uint32_t> pixel{folder.open<std::uint32_t>("pixel")};  ///< 0x00BBGGRR, row by row.
};

}  // namespace rasterfeed
