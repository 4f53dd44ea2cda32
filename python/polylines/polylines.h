#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

/// The loops over points behind rasterfeed.polylines, whose docstrings say what each one means. Python does the
/// arithmetic that has one value a line, and makes the arrays for the results. Each function checks every size that it
/// relies on.
namespace rasterfeed::polylines {

using Place = std::array<double, 2>;

/// Line i is `counts[i]` rows of `points` and `z`, from row `starts[i]`. Lines may share rows.
struct Lines {
  /// Refuses a line that lies outside the points.
  Lines(std::span<const Place> points, std::span<const double> z, std::span<const std::int64_t> starts,
        std::span<const std::int64_t> counts);

  std::size_t size() const { return starts.size(); }

  std::span<const Place> points;
  std::span<const double> z;
  std::span<const std::int64_t> starts, counts;
  std::size_t total = 0;  ///< The sum of `counts`.
};

/// What is rounded to float32 while a line is measured. `sums` rounds the steps too.
enum class Rounding : std::uint8_t { none, steps, sums };

/// A run of one line's points.
struct Piece {
  std::int64_t line, first, count;
};

/// Writes the row of each line's each point, line by line.
void list_rows(const Lines& lines, std::span<std::int64_t> rows);

/// Writes each point's distance along its line, line by line, and each line's length.
void measure(const Lines& lines, bool with_z, Rounding rounding, std::span<double> along, std::span<double> lengths);

/// Line i becomes `counts[i]` points that are `steps[i]` apart, or is copied if that step is negative.
void resample(const Lines& lines, std::span<const double> along, std::span<const double> steps,
              std::span<const std::int64_t> counts, bool with_end, std::span<Place> points, std::span<double> z);

/// `matrix` holds the first two rows of an affine transform. With `rounds`, each point is rounded to float32 first.
void transform(std::span<const Place> points, const std::array<double, 6>& matrix, bool rounds, std::span<Place> moved);

/// Sets the lines' rows of `z` to `height`.
void level(const Lines& lines, double height, std::span<double> z);

std::vector<Piece> crop(const Lines& lines, Place low, Place high);
std::vector<Piece> split(const Lines& lines, double longest_step);

/// Of a line with over `most` points, this and `write_vectors` take `most` that are evenly spread over its rows.
void mean_distances(const Lines& lines, Place from, std::int64_t most, std::span<double> distances);

/// For each of `places`, the distance to the nearest point of any line.
void distances_to(const Lines& lines, std::span<const Place> places, std::span<double> distances);

/// Padded arrays with `centres.size()` lines of `points` points.
struct Vectors {
  static constexpr std::int64_t columns_before_labels = 9;

  std::int64_t points, classes;
  std::span<float> table;
  std::span<bool> mask;
  std::span<std::array<float, 3>> centres;
};

/// `offsets` says how many points of the uncut line lie in the rows before each line.
void write_vectors(const Lines& lines, std::span<const std::int64_t> offsets, std::span<const std::int64_t> labels,
                   const Vectors& vectors);

}  // namespace rasterfeed::polylines
