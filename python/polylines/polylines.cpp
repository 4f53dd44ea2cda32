#include "python/polylines/polylines.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string_view>

#include "common/base/fail.h"

namespace rasterfeed::polylines {
namespace {

void require_size(std::string_view name, std::size_t size, std::size_t wanted) {
  if (size != wanted) fail_input("{} has {} values, and must have {}", name, size, wanted);
}

/// Writes the length of the step that leads to each point. The first point's is 0.
template <typename Real, bool with_z>
void measure_steps(const Place* points, const double* z, std::int64_t count, double* steps) {
  steps[0] = 0;
  for (std::int64_t i = 1; i < count; ++i) {
    const Real x = static_cast<Real>(points[i][0]) - static_cast<Real>(points[i - 1][0]);
    const Real y = static_cast<Real>(points[i][1]) - static_cast<Real>(points[i - 1][1]);
    const Real rise = with_z ? static_cast<Real>(z[i]) - static_cast<Real>(z[i - 1]) : 0;
    steps[i] = std::sqrt(with_z ? x * x + y * y + rise * rise : x * x + y * y);
  }
}

template <typename Real>
void add_up(double* steps, std::int64_t count) {
  Real sum = 0;
  for (std::int64_t i = 0; i < count; ++i) steps[i] = sum += static_cast<Real>(steps[i]);
}

/// The line has at least one point, and `along` gives each one's distance from the first.
void walk(const Place* points, const double* z, const double* along, std::int64_t last, double step, std::int64_t count,
          Place* new_points, double* new_z) {
  std::int64_t made = 0;
  for (std::int64_t to = 1; to <= last; ++to) {
    const double start = along[to - 1];
    const double end = along[to];
    const Place from = points[to - 1];
    const Place move = {points[to][0] - from[0], points[to][1] - from[1]};
    for (double at = 0; made < count && (at = static_cast<double>(made) * step) < end; ++made) {
      const double share = (at - start) / (end - start);
      new_points[made] = {from[0] + move[0] * share, from[1] + move[1] * share};
      new_z[made] = z[to - 1] + (z[to] - z[to - 1]) * share;
    }
  }
  std::fill(new_points + made, new_points + count, points[last]);
  std::fill(new_z + made, new_z + count, z[last]);
}

/// Calls `visit(i, place)` with the places of at most `most` of `count` points, which include both ends.
template <typename Visit>
void for_each_spread(std::int64_t count, std::int64_t most, const Visit& visit) {
  const std::int64_t taken = std::min(count, most);
  // These are the places of NumPy's linspace. Its product may fall just short of a whole number, which then counts as
  // the number below.
  const double step = taken > 1 ? static_cast<double>(count - 1) / static_cast<double>(taken - 1) : 0;
  for (std::int64_t i = 0; i < taken; ++i)
    visit(i, i > 0 && i == taken - 1 ? count - 1 : static_cast<std::int64_t>(static_cast<double>(i) * step));
}

/// `table` starts as zeros. Returns the mean of the points that were taken.
std::array<float, 3> write_line(const Lines& lines, std::size_t line, bool has_point_before, std::int64_t label,
                                const Vectors& vectors, float* table) {
  constexpr double shortest_step = 1e-6;
  const std::int64_t columns = Vectors::columns_before_labels + vectors.classes;
  const Place* const points = lines.points.data() + lines.starts[line];
  const double* const z = lines.z.data() + lines.starts[line];
  std::array<double, 3> sum = {};
  std::array<float, 3> previous = {};
  for_each_spread(lines.counts[line], vectors.points, [&](std::int64_t i, std::int64_t place) {
    const std::int64_t before = place > 0 || has_point_before ? place - 1 : place;
    const std::array point = {points[place][0], points[place][1], z[place]};
    const std::array step = {point[0] - points[before][0], point[1] - points[before][1], point[2] - z[before]};
    const double length = std::sqrt(step[0] * step[0] + step[1] * step[1] + step[2] * step[2]);
    const double scale = 1 / std::max(length, shortest_step);
    float* const row = table + i * columns;
    for (int axis = 0; axis < 3; ++axis) {
      const auto rounded = static_cast<float>(point[axis]);
      row[axis] = rounded;
      row[3 + axis] = static_cast<float>(step[axis] * scale);
      row[6 + axis] = i > 0 ? previous[axis] : rounded;
      previous[axis] = rounded;
      sum[axis] += point[axis];
    }
    if (vectors.classes > 0) row[Vectors::columns_before_labels + label] = 1;
  });
  const auto taken = static_cast<double>(std::clamp<std::int64_t>(lines.counts[line], 1, vectors.points));
  return {static_cast<float>(sum[0] / taken), static_cast<float>(sum[1] / taken), static_cast<float>(sum[2] / taken)};
}

}  // namespace

Lines::Lines(std::span<const Place> points, std::span<const double> z, std::span<const std::int64_t> starts,
             std::span<const std::int64_t> counts)
    : points(points), z(z), starts(starts), counts(counts) {
  require_size("z", z.size(), points.size());
  require_size("counts", counts.size(), starts.size());
  for (std::size_t line = 0; line < size(); ++line) {
    if (starts[line] < 0 || counts[line] < 0 || counts[line] > std::ssize(points) - starts[line]) {
      fail_input("line {} has {} points from row {}, but there are {} rows", line, counts[line], starts[line],
                 points.size());
    }
    total += counts[line];
  }
}

void list_rows(const Lines& lines, std::span<std::int64_t> rows) {
  require_size("rows", rows.size(), lines.total);
  std::int64_t* next = rows.data();
  for (std::size_t line = 0; line < lines.size(); next += lines.counts[line++])
    std::iota(next, next + lines.counts[line], lines.starts[line]);
}

void measure(const Lines& lines, bool with_z, Rounding rounding, std::span<double> along, std::span<double> lengths) {
  require_size("along", along.size(), lines.total);
  require_size("lengths", lengths.size(), lines.size());
  const auto precise = with_z ? measure_steps<double, true> : measure_steps<double, false>;
  const auto rounded = with_z ? measure_steps<float, true> : measure_steps<float, false>;
  const auto steps = rounding == Rounding::none ? precise : rounded;
  const auto sums = rounding == Rounding::sums ? add_up<float> : add_up<double>;
  double* next = along.data();
  for (std::size_t line = 0; line < lines.size(); next += lines.counts[line++]) {
    const std::int64_t count = lines.counts[line];
    lengths[line] = 0;
    if (count == 0) continue;
    steps(lines.points.data() + lines.starts[line], lines.z.data() + lines.starts[line], count, next);
    sums(next, count);
    lengths[line] = next[count - 1];
    if (!std::isfinite(lengths[line])) fail_input("line {} has a point that is not finite; leave that line out", line);
  }
}

void resample(const Lines& lines, std::span<const double> along, std::span<const double> steps,
              std::span<const std::int64_t> counts, bool with_end, std::span<Place> points, std::span<double> z) {
  require_size("along", along.size(), lines.total);
  require_size("steps", steps.size(), lines.size());
  require_size("counts", counts.size(), lines.size());
  require_size("z", z.size(), points.size());
  std::int64_t read = 0;
  std::int64_t written = 0;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::int64_t had = lines.counts[line];
    const std::int64_t count = counts[line];
    const bool copies = steps[line] < 0 || had == 0;
    if (count < 0 || count > std::ssize(points) - written || (copies && count != had))
      fail_input("line {} has {} points, and cannot be given {}", line, had, count);
    const Place* const old_points = lines.points.data() + lines.starts[line];
    const double* const old_z = lines.z.data() + lines.starts[line];
    if (copies) {
      std::copy_n(old_points, count, points.data() + written);
      std::copy_n(old_z, count, z.data() + written);
    } else {
      walk(old_points, old_z, along.data() + read, had - 1, steps[line], count, points.data() + written,
           z.data() + written);
    }
    read += had;
    written += count;
    if (!with_end || count == 0) continue;
    points[written - 1] = old_points[had - 1];
    z[written - 1] = old_z[had - 1];
  }
  require_size("points", points.size(), written);
}

void transform(std::span<const Place> points, const std::array<double, 6>& matrix, bool rounds,
               std::span<Place> moved) {
  require_size("moved", moved.size(), points.size());
  const auto move_as = [points, moved, m = matrix]<typename Real>(Real) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double x = static_cast<Real>(points[i][0]);
      const double y = static_cast<Real>(points[i][1]);
      moved[i] = {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
    }
  };
  rounds ? move_as(0.0F) : move_as(0.0);
}

void level(const Lines& lines, double height, std::span<double> z) {
  require_size("z", z.size(), lines.z.size());
  for (std::size_t line = 0; line < lines.size(); ++line)
    std::fill_n(z.data() + lines.starts[line], lines.counts[line], height);
}

std::vector<Piece> crop(const Lines& lines, Place low, Place high) {
  const auto is_inside = [low, high](const Place& point) {
    return point[0] > low[0] && point[0] < high[0] && point[1] > low[1] && point[1] < high[1];
  };
  std::vector<Piece> pieces;
  pieces.reserve(lines.size());
  for (std::int64_t line = 0; line < std::ssize(lines.starts); ++line) {
    const Place* const begin = lines.points.data() + lines.starts[line];
    const Place* const end = begin + lines.counts[line];
    for (const Place* first = std::find_if(begin, end, is_inside); first != end;) {
      const Place* const beyond = std::find_if_not(first, end, is_inside);
      pieces.push_back({line, first - begin, beyond - first});
      first = std::find_if(beyond, end, is_inside);
    }
  }
  return pieces;
}

std::vector<Piece> split(const Lines& lines, double longest_step) {
  std::vector<Piece> pieces;
  pieces.reserve(lines.size());
  for (std::int64_t line = 0; line < std::ssize(lines.starts); ++line) {
    const Place* const points = lines.points.data() + lines.starts[line];
    std::int64_t first = 0;
    for (std::int64_t i = 1; i < lines.counts[line]; ++i) {
      const double x = points[i][0] - points[i - 1][0];
      const double y = points[i][1] - points[i - 1][1];
      if (!(x * x + y * y > longest_step * longest_step)) continue;
      pieces.push_back({line, first, i - first});
      first = i;
    }
    pieces.push_back({line, first, lines.counts[line] - first});
  }
  return pieces;
}

void mean_distances(const Lines& lines, Place from, std::int64_t most, std::span<double> distances) {
  require_size("distances", distances.size(), lines.size());
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const Place* const points = lines.points.data() + lines.starts[line];
    double sum = 0;
    for_each_spread(lines.counts[line], most, [&](std::int64_t, std::int64_t place) {
      const double x = points[place][0] - from[0];
      const double y = points[place][1] - from[1];
      sum += std::sqrt(x * x + y * y);
    });
    const std::int64_t taken = std::min(lines.counts[line], most);
    distances[line] = taken > 0 ? sum / static_cast<double>(taken) : std::numeric_limits<double>::infinity();
  }
}

void distances_to(const Lines& lines, std::span<const Place> places, std::span<double> distances) {
  require_size("distances", distances.size(), places.size());
  std::ranges::fill(distances, std::numeric_limits<double>::infinity());
  for (std::size_t line = 0; line < lines.size(); ++line) {
    for (const Place point : lines.points.subspan(lines.starts[line], lines.counts[line])) {
      // With the places innermost, each has its own minimum, so the compiler can take several at once.
      for (std::size_t i = 0; i < places.size(); ++i) {
        const double x = places[i][0] - point[0];
        const double y = places[i][1] - point[1];
        distances[i] = std::min(distances[i], x * x + y * y);
      }
    }
  }
  for (double& distance : distances) distance = std::sqrt(distance);
}

void write_vectors(const Lines& lines, std::span<const std::int64_t> offsets, std::span<const std::int64_t> labels,
                   const Vectors& vectors) {
  const std::size_t count = vectors.centres.size();
  if (lines.size() > count) fail_input("there are {} lines, and room for {}; choose some first", lines.size(), count);
  if (vectors.points < 1 || vectors.classes < 0) fail_input("a line needs room for a point");
  const std::int64_t line_values = vectors.points * (Vectors::columns_before_labels + vectors.classes);
  require_size("offsets", offsets.size(), lines.size());
  require_size("labels", labels.size(), lines.size());
  require_size("the mask", vectors.mask.size(), count * vectors.points);
  require_size("the table", vectors.table.size(), count * line_values);
  std::ranges::fill(vectors.mask, false);
  for (std::size_t line = 0; line < count; ++line) {
    // Zeroing one line at a time leaves it in the cache for the values that follow.
    float* const table = vectors.table.data() + line * line_values;
    std::fill_n(table, line_values, 0.0F);
    vectors.centres[line] = {};
    if (line >= lines.size()) continue;
    if (vectors.classes > 0 && (labels[line] < 0 || labels[line] >= vectors.classes))
      fail_input("line {} has the label {}; give 0 to {}", line, labels[line], vectors.classes - 1);
    const bool has_point_before = offsets[line] > 0 && lines.starts[line] > 0;
    vectors.centres[line] = write_line(lines, line, has_point_before, labels[line], vectors, table);
    std::fill_n(vectors.mask.data() + line * vectors.points, std::min(lines.counts[line], vectors.points), true);
  }
}

}  // namespace rasterfeed::polylines
