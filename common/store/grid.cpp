#include "common/store/grid.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace rasterfeed {
namespace {

constexpr double rounding_metres = 0.01;  // The exact test of an item rounds in another way than that of a cell.

/// The cells that a box touches. A box outside the grid counts as in the cells at its edge.
struct CellRange {
  CellRange(const GridHead& head, const Bounds& box)
      : left(cell(box.min_x - head.min_x, head.cell_size, head.columns)),
        right(cell(box.max_x - head.min_x, head.cell_size, head.columns)),
        bottom(cell(box.min_y - head.min_y, head.cell_size, head.rows)),
        top(cell(box.max_y - head.min_y, head.cell_size, head.rows)) {}

  static std::size_t cell(double offset, double size, std::uint32_t count) {
    const double place = offset / size;
    return place > 0 ? static_cast<std::size_t>(std::min(place, count - 1.0)) : 0;
  }

  std::size_t left, right, bottom, top;
};

/// A feature without points has bounds that hold nothing.
bool holds_a_point(const Bounds& box) { return box.min_x <= box.max_x && box.min_y <= box.max_y; }

GridHead head_for(std::span<const Bounds> items, double words_an_item) {
  constexpr double least_cell_metres = 32;
  Bounds all{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Bounds& box : items) {
    if (!holds_a_point(box)) continue;
    all = {std::min(all.min_x, box.min_x), std::min(all.min_y, box.min_y), std::max(all.max_x, box.max_x),
           std::max(all.max_y, box.max_y)};
  }
  const double width = all.max_x - all.min_x;
  const double height = all.max_y - all.min_y;
  if (!(std::abs(width) + std::abs(height) < 1e12)) return {};
  // Cells grow until the grid is small beside its map, which a few huge or far items could otherwise prevent.
  const double most_words = words_an_item * static_cast<double>(items.size());
  for (double size = least_cell_metres;; size *= 1.5) {
    const double columns = std::floor(width / size) + 1;
    const double rows = std::floor(height / size) + 1;
    double words = columns * rows;
    if (words > most_words) continue;
    const GridHead head{all.min_x, all.min_y, size, static_cast<std::uint32_t>(columns),
                        static_cast<std::uint32_t>(rows)};
    for (const Bounds& box : items) {
      const CellRange cells(head, box);
      if (holds_a_point(box)) words += double(cells.right - cells.left + 1) * double(cells.top - cells.bottom + 1);
    }
    if (words <= most_words) return head;
  }
}

/// Writes the items of the cells near the point to `out`, ascending and each once. Returns their number.
std::size_t gather(const Grid& grid, std::size_t items, Point point, double reach, std::uint32_t* out) {
  // One bit for each item, and one for each word of those, so that a large map is not scanned. Both are left zeroed.
  static thread_local std::vector<std::uint64_t> scratch_marks, scratch_summary;
  // A call can be abandoned half-way, if the store's file has been shortened.
  static thread_local volatile bool is_unfinished = false;
  if (is_unfinished) scratch_marks = scratch_summary = {};
  is_unfinished = true;
  const std::size_t summary_words = items / 4096 + 1;
  scratch_marks.resize(std::max(scratch_marks.size(), summary_words * 64));
  scratch_summary.resize(std::max(scratch_summary.size(), summary_words));
  std::uint64_t* const marks = scratch_marks.data();
  std::uint64_t* const summary = scratch_summary.data();

  const double margin = reach + rounding_metres;
  const CellRange cells(grid.head, {point.x - margin, point.y - margin, point.x + margin, point.y + margin});
  const std::uint32_t* const words = grid.words.data();
  for (std::size_t row = cells.bottom; row <= cells.top; ++row) {
    const std::uint32_t* const starts = words + row * grid.head.columns;
    for (std::uint32_t at = starts[cells.left], end = starts[cells.right + 1]; at < end; ++at) {
      const std::uint32_t item = words[at];
      marks[item / 64] |= std::uint64_t{1} << item % 64;
      summary[item / 4096] |= std::uint64_t{1} << item / 64 % 64;
    }
  }
  std::size_t count = 0;
  for (std::size_t i = 0; i < summary_words; ++i) {
    for (std::uint64_t used = std::exchange(summary[i], 0); used != 0; used &= used - 1) {
      const std::size_t word = i * 64 + std::countr_zero(used);
      for (std::uint64_t bits = std::exchange(marks[word], 0); bits != 0; bits &= bits - 1) {
        out[count++] = word * 64 + std::countr_zero(bits);
      }
    }
  }
  is_unfinished = false;
  return count;
}

}  // namespace

BuiltGrid::BuiltGrid(std::span<const Bounds> given, double metres) : margin(metres) {
  if (given.size() < least_items_for_grid) return;
  std::vector<Bounds> items(given.begin(), given.end());
  const double more = margin > 0 ? margin + rounding_metres : 0;
  for (Bounds& box : items) {
    if (holds_a_point(box)) box = {box.min_x - more, box.min_y - more, box.max_x + more, box.max_y + more};
  }
  head = head_for(items, margin > 0 ? 64 : 8);
  if (head.columns == 0) return;
  const auto for_each_membership = [&](const auto& visit) {
    for (std::uint32_t item = 0; item < items.size(); ++item) {
      if (!holds_a_point(items[item])) continue;
      const CellRange cells(head, items[item]);
      for (std::size_t row = cells.bottom; row <= cells.top; ++row) {
        for (std::size_t column = cells.left; column <= cells.right; ++column) visit(row * head.columns + column, item);
      }
    }
  };
  words.resize(std::size_t{head.columns} * head.rows + 1);
  words[0] = words.size();
  for_each_membership([this](std::size_t cell, std::uint32_t) { ++words[cell + 1]; });
  std::partial_sum(words.begin(), words.end(), words.begin());
  std::vector<std::uint32_t> next = words;
  words.resize(words.back());
  for_each_membership([&](std::size_t cell, std::uint32_t item) { words[next[cell]++] = item; });
}

bool Grid::is_valid(std::size_t items) const {
  if (head.columns == 0) return true;
  const std::uint64_t cells = std::uint64_t{head.columns} * head.rows;
  if (cells == 0 || cells >= words.size() || !(head.cell_size > 0)) return false;
  return words[0] == cells + 1 && words[cells] == words.size() && std::ranges::is_sorted(words.first(cells + 1)) &&
         std::ranges::all_of(words.subspan(cells + 1), [items](std::uint32_t item) { return item < items; });
}

Grid Grids::read(std::uint64_t map, std::size_t items) const {
  const Rows words = grid_words[map];
  const Grid grid{grid_head[map], grid_word.rows(words.begin, words.end)};
  if (!grid.is_valid(items)) grid_word.damaged("a grid does not fit its map");
  return grid;
}

std::span<const std::uint32_t> items_near(std::span<const Bounds> items, const Grid& grid, Point point, double reach,
                                          std::vector<std::uint32_t>& scratch) {
  scratch.resize(std::max(scratch.size(), items.size()));
  std::uint32_t* const near = scratch.data();
  const bool has_grid = grid.head.columns != 0 && reach >= 0;
  std::span<const std::uint32_t> candidates(near, items.size());
  if (has_grid && grid.margin > 0 && reach <= grid.margin) {
    const CellRange cell(grid.head, {point.x, point.y, point.x, point.y});
    const std::uint32_t* const starts = &grid.words[cell.bottom * grid.head.columns + cell.left];
    candidates = grid.words.subspan(starts[0], starts[1] - starts[0]);
  } else if (has_grid) {
    candidates = candidates.first(gather(grid, items.size(), point, reach, near));
  }
  // The loop writes every candidate and counts only the near ones. With no branch, the bounds' cache misses overlap.
  std::size_t count = 0;
  for (std::uint32_t i = 0; i < candidates.size(); ++i) {
    const std::uint32_t item = has_grid ? candidates[i] : i;
    const Bounds& bounds = items[item];
    near[count] = item;
    count += int{point.x > bounds.min_x - reach} & int{point.x < bounds.max_x + reach} &
             int{point.y > bounds.min_y - reach} & int{point.y < bounds.max_y + reach};
  }
  return {near, count};
}

}  // namespace rasterfeed
