#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

/// The work behind rasterfeed.polylines, whose docstrings say what each operation means. It is all here, the arithmetic
/// on whole lines too, because a sample has time for only a few dozen calls of NumPy.
namespace rasterfeed::polylines {

using Place = std::array<double, 2>;

/// One line: `count` rows of the points, from the row `start`.
struct Run {
  std::int64_t start, count, origin;
  std::int64_t offset;  ///< How many points of the uncut line lie in the rows before it.
};

/// What is rounded to float32 while a line is measured. `sums` rounds the steps too.
enum class Rounding : std::uint8_t { none, steps, sums };

struct Spacing {
  std::span<const double> values;  ///< One for all lines, or one for each.
  bool are_counts;                 ///< Otherwise they are steps.
  bool with_end, with_z;
  Rounding rounding;
};

/// Padded arrays with `centres.size()` lines of `points` points.
struct Vectors {
  static constexpr std::int64_t columns_before_labels = 9;

  std::int64_t points, classes;
  std::span<float> table;
  std::span<bool> mask;
  std::span<std::array<float, 3>> centres;
};

/// Values that never change, with whatever keeps them alive.
template <typename Value>
struct Shared {
  std::span<const Value> values;
  std::shared_ptr<const void> owner;
};

/// Immutable. Every run lies within the points, so only an operation's own arguments need checks. Lines that are made
/// from others share their points where they can. A span that an operation fills must have the size of its result.
class Lines {
 public:
  static constexpr std::int64_t most_points = 100'000'000;

  /// The lines lie end to end.
  Lines(Shared<Place> points, Shared<double> z, std::span<const std::int64_t> counts);
  static Lines concatenate(std::span<const Lines* const> parts);

  std::span<const Run> runs() const { return runs_; }
  const Shared<Place>& points() const { return points_; }
  std::size_t total() const;
  void write_z(std::span<double> z) const;
  void write_rows(std::span<std::int64_t> rows) const;
  void write_lengths(bool with_z, std::span<double> lengths) const;
  /// Of a line with over `most` points, this and `write_vectors` take `most` that are evenly spread over its rows.
  void write_mean_distances(Place from, std::int64_t most, std::span<double> distances) const;
  void write_distances_to(std::span<const Place> places, std::span<double> distances) const;
  void write_vectors(std::span<const std::int64_t> labels, const Vectors& vectors) const;

  Lines take(std::span<const std::int64_t> lines) const;
  Lines with_origins(std::span<const std::int64_t> origins) const;
  /// `heights` has one value, or one for each point of these lines.
  Lines with_z(std::span<const double> heights, std::span<const std::int64_t> lines) const;
  Lines resample(const Spacing& spacing) const;
  Lines reverse(std::span<const std::int64_t> lines) const;
  /// `matrix` holds the first two rows of an affine transform. With `rounds`, each point is rounded to float32 first.
  Lines transform(const std::array<double, 6>& matrix, double rise, bool rounds) const;
  Lines crop(Place low, Place high) const;
  Lines split(double longest_step) const;
  Lines cut(std::int64_t points, std::int64_t overlap) const;
  Lines trim(std::int64_t points) const;

 private:
  class Builder;

  Lines() = default;
  Lines with_runs(std::vector<Run> runs) const;
  const Run& run_at(std::int64_t line) const;
  const Place* points_of(const Run& run) const { return points_.values.data() + run.start; }
  const double* z_of(const Run& run) const { return z_.values.data() + run.start; }
  /// Writes each point's distance along the line, and returns the length.
  double measure(std::size_t line, bool with_z, Rounding rounding, std::vector<double>& along) const;
  std::array<float, 3> write_line(const Run& run, std::int64_t label, const Vectors& vectors, float* table) const;

  Shared<Place> points_;
  Shared<double> z_;
  double rise_ = 0;  ///< Is added to `z_` on the way out, so that a transform need not copy the heights.
  std::vector<Run> runs_;
};

}  // namespace rasterfeed::polylines
