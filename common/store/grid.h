#pragma once

#include <vector>

#include "common/store/store.h"

/// An index of a map's shapes or features by place: square cells, each of which lists the items whose bounds touch it.
namespace rasterfeed {

/// A map with fewer items has no grid, since it is as quick to look at each.
inline constexpr std::size_t least_items_for_grid = 2048;

struct GridHead {
  double min_x = 0, min_y = 0;
  double cell_size = 1;
  std::uint32_t columns = 0, rows = 0;  ///< 0 if the map has no grid.
};

struct Grid {
  GridHead head;
  /// For each cell, row by row, the place in `words` where its items begin, and then the end of the last cell's. The
  /// items follow.
  std::span<const std::uint32_t> words;
  /// A cell also lists the items within this many metres, so a search that reaches no farther needs only that one cell.
  double margin = 0;

  /// Whether `items_near` can use it for a map of so many items.
  bool is_valid(std::size_t items) const;
};

/// A grid that owns its words.
struct BuiltGrid {
  BuiltGrid() = default;
  explicit BuiltGrid(std::span<const Bounds> items, double margin = 0);
  Grid view() const { return {head, words, margin}; }

  GridHead head;
  std::vector<std::uint32_t> words;
  double margin = 0;
};

/// The items whose bounds lie within `reach` of the point on both axes, ascending. The result points into the caller's
/// buffer, which only ever grows.
std::span<const std::uint32_t> items_near(std::span<const Bounds> items, const Grid& grid, Point point, double reach,
                                          std::vector<std::uint32_t>& scratch);

/// The grids of a store's maps, one for each map.
struct Grids {
  static constexpr std::string_view kind = "grids";
  explicit Grids(const ColumnFolder& folder)
      : grid_head(folder.open<GridHead>("grid_head")),
        grid_words(folder.open<std::uint64_t>("grid_words")),
        grid_word(folder.open<std::uint32_t>("grid_word")) {}

  /// Reads and checks the whole grid.
  Grid read(std::uint64_t map, std::size_t items) const;

  Column<GridHead> grid_head;
  Offsets grid_words;
  Column<std::uint32_t> grid_word;
};

}  // namespace rasterfeed
