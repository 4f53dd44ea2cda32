#pragma once

#include <array>

#include "common/store/columns.h"

namespace rasterfeed {

struct PhotoHead {
  std::uint64_t rows;
  std::uint64_t columns;
  /// From world x, y, z and 1 to the satellite image's row, then its column.
  std::array<std::array<double, 4>, 2> pixel_from_world;
};

/// A satellite image, decoded.
struct Photo {
  static constexpr std::string_view kind = "photo";
  explicit Photo(const fs::path& path) : folder(path, kind) {}

  ColumnFolder folder;
  Column<PhotoHead> photo_head{folder.open<PhotoHead>("photo_head")};
  Column<std::uint32_t> pixel{folder.open<std::uint32_t>("pixel")};  ///< 0x00BBGGRR, row by row.
};

}  // namespace rasterfeed
