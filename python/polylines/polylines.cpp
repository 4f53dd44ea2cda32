#include "python/polylines/polylines.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string_view>
#include <utility>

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

template <typename Value>
std::pair<Value*, Shared<Value>> allocate(std::size_t count) {
  if (count > Lines::most_points)
    fail_input("that would make {} points, and the limit is {}; ask for fewer", count, Lines::most_points);
  std::shared_ptr<Value[]> values = std::make_unique_for_overwrite<Value[]>(count);
  Value* const first = values.get();
  return {first, {{first, count}, std::move(values)}};
}

Run piece_of(const Run& run, std::int64_t first, std::int64_t count) {
  return {run.start + first, count, run.origin, run.offset + first};
}

}  // namespace

/// Collects lines that lie end to end in new memory.
class Lines::Builder {
 public:
  Builder(std::size_t room, double rise) {
    made_.rise_ = rise;
    grow(room);
  }

  /// Returns where the line's points and heights are to be written.
  std::pair<Place*, double*> add(std::int64_t count, std::int64_t origin) {
    if (const std::int64_t needed = used_ + count; needed > std::ssize(made_.z_.values))
      grow(std::max(needed, std::min(2 * needed, most_points)));
    made_.runs_.push_back({used_, count, origin, 0});
    used_ += count;
    return {points_ + used_ - count, z_ + used_ - count};
  }

  Lines finish() && {
    made_.points_.values = made_.points_.values.first(used_);
    made_.z_.values = made_.z_.values.first(used_);
    return std::move(made_);
  }

 private:
  void grow(std::size_t room) {
    auto [points, shared_points] = allocate<Place>(room);
    auto [z, shared_z] = allocate<double>(room);
    std::copy_n(points_, used_, points);
    std::copy_n(z_, used_, z);
    points_ = points;
    z_ = z;
    made_.points_ = std::move(shared_points);
    made_.z_ = std::move(shared_z);
  }

  Lines made_;
  Place* points_ = nullptr;
  double* z_ = nullptr;
  std::int64_t used_ = 0;
};

Lines::Lines(Shared<Place> points, Shared<double> z, std::span<const std::int64_t> counts)
    : points_(std::move(points)), z_(std::move(z)) {
  const std::int64_t rows = std::ssize(points_.values);
  require_size("z", z_.values.size(), rows);
  runs_.reserve(counts.size());
  std::int64_t start = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || count > rows - start)
      fail_input("line {} has {} points from row {}, but there are {} rows", runs_.size(), count, start, rows);
    runs_.push_back({start, count, std::ssize(runs_), 0});
    start += count;
  }
  if (start != rows) fail_input("counts adds up to {}, but there are {} points", start, rows);
}

Lines Lines::concatenate(std::span<const Lines* const> parts) {
  std::size_t room = 0;
  for (const Lines* part : parts) room += part->total() + part->runs_.size();
  Builder builder(room, 0);
  std::vector<Run> runs;
  std::int64_t used = 0;
  for (const Lines* part : parts) {
    for (const Run& run : part->runs_) {
      const std::int64_t before = run.offset > 0 ? 1 : 0;  // The point before a piece gives its first direction.
      const auto [points, z] = builder.add(before + run.count, 0);
      std::copy_n(part->points_of(run) - before, before + run.count, points);
      std::transform(part->z_of(run) - before, part->z_of(run) + run.count, z,
                     [part](double old) { return old + part->rise_; });
      runs.push_back({used + before, run.count, run.origin, run.offset});
      used += before + run.count;
    }
  }
  return std::move(builder).finish().with_runs(std::move(runs));
}

Lines Lines::with_runs(std::vector<Run> runs) const {
  Lines lines;
  lines.points_ = points_;
  lines.z_ = z_;
  lines.rise_ = rise_;
  lines.runs_ = std::move(runs);
  return lines;
}

const Run& Lines::run_at(std::int64_t line) const {
  if (line < 0 || line >= std::ssize(runs_)) fail(ErrorKind::index, "there is no line {} among {}", line, runs_.size());
  return runs_[line];
}

std::size_t Lines::total() const {
  std::size_t sum = 0;
  for (const Run& run : runs_) sum += run.count;
  return sum;
}

void Lines::write_z(std::span<double> z) const {
  require_size("z", z.size(), z_.values.size());
  std::ranges::transform(z_.values, z.begin(), [rise = rise_](double old) { return old + rise; });
}

void Lines::write_rows(std::span<std::int64_t> rows) const {
  require_size("rows", rows.size(), total());
  std::int64_t* next = rows.data();
  for (const Run& run : runs_) {
    std::iota(next, next + run.count, run.start);
    next += run.count;
  }
}

double Lines::measure(std::size_t line, bool with_z, Rounding rounding, std::vector<double>& along) const {
  const Run& run = runs_[line];
  if (run.count == 0) return 0;
  if (std::ssize(along) < run.count) along.resize(run.count);
  const auto precise = with_z ? measure_steps<double, true> : measure_steps<double, false>;
  const auto rounded = with_z ? measure_steps<float, true> : measure_steps<float, false>;
  (rounding == Rounding::none ? precise : rounded)(points_of(run), z_of(run), run.count, along.data());
  (rounding == Rounding::sums ? add_up<float> : add_up<double>)(along.data(), run.count);
  const double length = along[run.count - 1];
  if (!std::isfinite(length)) fail_input("line {} has a point that is not finite; leave that line out", line);
  return length;
}

void Lines::write_lengths(bool with_z, std::span<double> lengths) const {
  require_size("lengths", lengths.size(), runs_.size());
  std::vector<double> along;
  for (std::size_t line = 0; line < runs_.size(); ++line) lengths[line] = measure(line, with_z, Rounding::none, along);
}

Lines Lines::take(std::span<const std::int64_t> lines) const {
  std::vector<Run> runs(lines.size());
  std::ranges::transform(lines, runs.begin(), [this](std::int64_t line) { return run_at(line); });
  return with_runs(std::move(runs));
}

Lines Lines::with_origins(std::span<const std::int64_t> origins) const {
  require_size("origins", origins.size(), runs_.size());
  Lines lines = *this;
  for (std::size_t line = 0; line < runs_.size(); ++line) lines.runs_[line].origin = origins[line];
  return lines;
}

Lines Lines::with_z(std::span<const double> heights, std::span<const std::int64_t> lines) const {
  const Lines chosen = take(lines);
  if (heights.size() != 1) require_size("z", heights.size(), chosen.total());
  Lines changed = *this;
  if (lines.empty()) return changed;
  auto [z, shared] = allocate<double>(z_.values.size());
  write_z({z, z_.values.size()});
  const double* next = heights.data();
  for (const Run& run : chosen.runs_) {
    if (heights.size() == 1) {
      std::fill_n(z + run.start, run.count, heights[0]);
    } else {
      std::copy_n(std::exchange(next, next + run.count), run.count, z + run.start);
    }
  }
  changed.z_ = std::move(shared);
  changed.rise_ = 0;
  return changed;
}

Lines Lines::resample(const Spacing& spacing) const {
  const char* const name = spacing.are_counts ? "count" : "step";
  if (spacing.values.size() != 1) require_size(name, spacing.values.size(), runs_.size());
  for (const double value : spacing.values) {
    if (!(value >= 0 && std::isfinite(value))) fail_input("{} must be finite and not negative, but is {}", name, value);
    if (spacing.are_counts && (value == 1 || value != std::floor(value)))
      fail_input("count is {}, and includes both ends of a line; give a whole number of 2 or more", value);
  }
  Builder builder(std::min<std::size_t>(total() * 5 / 4 + 64 * runs_.size(), most_points), rise_);
  std::vector<double> along;
  for (std::size_t line = 0; line < runs_.size(); ++line) {
    const Run& run = runs_[line];
    const double value = spacing.values[spacing.values.size() == 1 ? 0 : line];
    if (value == 0 || run.count == 0) {
      const auto [points, z] = builder.add(run.count, run.origin);
      std::copy_n(points_of(run), run.count, points);
      std::copy_n(z_of(run), run.count, z);
      continue;
    }
    const double length = measure(line, spacing.with_z, spacing.rounding, along);
    const double wanted = spacing.are_counts ? value : std::ceil(length / value) + (spacing.with_end ? 1 : 0);
    if (wanted > most_points)
      fail_input("line {} would get {:g} points, and the limit is {}", line, wanted, most_points);
    const auto count = static_cast<std::int64_t>(wanted);
    const auto [points, z] = builder.add(count, run.origin);
    const std::int64_t last = run.count - 1;
    walk(points_of(run), z_of(run), along.data(), last, spacing.are_counts ? length / (value - 1) : value, count,
         points, z);
    if (!spacing.with_end) continue;
    points[count - 1] = points_of(run)[last];
    z[count - 1] = z_of(run)[last];
  }
  return std::move(builder).finish();
}

Lines Lines::reverse(std::span<const std::int64_t> lines) const {
  std::vector<bool> turns(runs_.size());
  for (const std::int64_t line : lines) turns[&run_at(line) - runs_.data()] = true;
  Builder builder(total(), rise_);
  for (std::size_t line = 0; line < runs_.size(); ++line) {
    const Run& run = runs_[line];
    const auto [points, z] = builder.add(run.count, run.origin);
    std::copy_n(points_of(run), run.count, points);
    std::copy_n(z_of(run), run.count, z);
    if (!turns[line]) continue;
    std::reverse(points, points + run.count);
    std::reverse(z, z + run.count);
  }
  return std::move(builder).finish();
}

Lines Lines::transform(const std::array<double, 6>& matrix, double rise, bool rounds) const {
  Lines lines = *this;
  auto allocated = allocate<Place>(points_.values.size());
  const auto move_as = [points = points_.values, moved = allocated.first, m = matrix]<typename Real>(Real) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double x = static_cast<Real>(points[i][0]);
      const double y = static_cast<Real>(points[i][1]);
      moved[i] = {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
    }
  };
  rounds ? move_as(0.0F) : move_as(0.0);
  lines.points_ = std::move(allocated.second);
  lines.rise_ += rise;
  return lines;
}

Lines Lines::crop(Place low, Place high) const {
  if (std::isnan(low[0]) || std::isnan(low[1]) || std::isnan(high[0]) || std::isnan(high[1]))
    fail_input("a corner of the box is not a number");
  const auto is_inside = [low, high](const Place& point) {
    return point[0] > low[0] && point[0] < high[0] && point[1] > low[1] && point[1] < high[1];
  };
  std::vector<Run> pieces;
  pieces.reserve(runs_.size());
  for (const Run& run : runs_) {
    const Place* const begin = points_of(run);
    const Place* const end = begin + run.count;
    for (const Place* first = std::find_if(begin, end, is_inside); first != end;) {
      const Place* const beyond = std::find_if_not(first, end, is_inside);
      pieces.push_back(piece_of(run, first - begin, beyond - first));
      first = std::find_if(beyond, end, is_inside);
    }
  }
  return with_runs(std::move(pieces));
}

Lines Lines::split(double longest_step) const {
  if (!(longest_step >= 0)) fail_input("gap is {}; give a length of 0 or more", longest_step);
  std::vector<Run> pieces;
  pieces.reserve(runs_.size());
  for (const Run& run : runs_) {
    const Place* const points = points_of(run);
    std::int64_t first = 0;
    for (std::int64_t i = 1; i < run.count; ++i) {
      const double x = points[i][0] - points[i - 1][0];
      const double y = points[i][1] - points[i - 1][1];
      if (!(x * x + y * y > longest_step * longest_step)) continue;
      pieces.push_back(piece_of(run, first, i - first));
      first = i;
    }
    pieces.push_back(piece_of(run, first, run.count - first));
  }
  return with_runs(std::move(pieces));
}

Lines Lines::cut(std::int64_t points, std::int64_t overlap) const {
  if (points < 1 || points > most_points) fail_input("points is {}; give 1 to {}", points, most_points);
  if (overlap < 0 || overlap >= points) fail_input("overlap is {}; give 0 to {}", overlap, points - 1);
  std::vector<Run> pieces;
  for (const Run& run : runs_) {
    for (std::int64_t first = 0; first == 0 || first + overlap < run.count; first += points - overlap)
      pieces.push_back(piece_of(run, first, std::min(points, run.count - first)));
  }
  return with_runs(std::move(pieces));
}

Lines Lines::trim(std::int64_t points) const {
  if (points < 0) fail_input("points is {}; give 0 or more", points);
  Lines lines = *this;
  for (Run& run : lines.runs_) run.count = std::max<std::int64_t>(run.count - points, 0);
  return lines;
}

void Lines::write_mean_distances(Place from, std::int64_t most, std::span<double> distances) const {
  require_size("distances", distances.size(), runs_.size());
  if (most < 1) fail_input("most is {}; give 1 or more", most);
  for (std::size_t line = 0; line < runs_.size(); ++line) {
    const Place* const points = points_of(runs_[line]);
    double sum = 0;
    for_each_spread(runs_[line].count, most, [&](std::int64_t, std::int64_t place) {
      const double x = points[place][0] - from[0];
      const double y = points[place][1] - from[1];
      sum += std::sqrt(x * x + y * y);
    });
    const std::int64_t taken = std::min(runs_[line].count, most);
    distances[line] = taken > 0 ? sum / static_cast<double>(taken) : std::numeric_limits<double>::infinity();
  }
}

void Lines::write_distances_to(std::span<const Place> places, std::span<double> distances) const {
  require_size("distances", distances.size(), places.size());
  std::ranges::fill(distances, std::numeric_limits<double>::infinity());
  for (const Run& run : runs_) {
    for (const Place point : points_.values.subspan(run.start, run.count)) {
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

/// `table` starts as zeros. Returns the mean of the points that were taken.
std::array<float, 3> Lines::write_line(const Run& run, std::int64_t label, const Vectors& vectors, float* table) const {
  constexpr float shortest_step = 1e-6F;
  const std::int64_t columns = Vectors::columns_before_labels + vectors.classes;
  const Place* const points = points_of(run);
  const double* const z = z_of(run);
  const double rise = rise_;
  const bool has_point_before = run.offset > 0;
  const bool has_label = vectors.classes > 0;
  std::array<double, 3> sum = {};
  std::array<float, 3> previous = {};
  for_each_spread(run.count, vectors.points, [&](std::int64_t i, std::int64_t place) {
    const std::int64_t before = place > 0 || has_point_before ? place - 1 : place;
    const std::array point = {points[place][0], points[place][1], z[place] + rise};
    const std::array step = {static_cast<float>(point[0] - points[before][0]),
                             static_cast<float>(point[1] - points[before][1]),
                             static_cast<float>(z[place] - z[before])};
    const float scale =
        1 / std::max(std::sqrt(step[0] * step[0] + step[1] * step[1] + step[2] * step[2]), shortest_step);
    float* const row = table + i * columns;
    for (int axis = 0; axis < 3; ++axis) {
      const auto rounded = static_cast<float>(point[axis]);
      row[axis] = rounded;
      row[3 + axis] = step[axis] * scale;
      row[6 + axis] = i > 0 ? previous[axis] : rounded;
      previous[axis] = rounded;
      sum[axis] += point[axis];
    }
    if (has_label) row[Vectors::columns_before_labels + label] = 1;
  });
  const auto taken = static_cast<double>(std::clamp<std::int64_t>(run.count, 1, vectors.points));
  return {static_cast<float>(sum[0] / taken), static_cast<float>(sum[1] / taken), static_cast<float>(sum[2] / taken)};
}

void Lines::write_vectors(std::span<const std::int64_t> labels, const Vectors& vectors) const {
  const std::size_t count = vectors.centres.size();
  if (runs_.size() > count) fail_input("there are {} lines, and room for {}; choose some first", runs_.size(), count);
  if (vectors.points < 1 || vectors.classes < 0) fail_input("a line needs room for a point");
  const std::int64_t line_values = vectors.points * (Vectors::columns_before_labels + vectors.classes);
  require_size("labels", labels.size(), runs_.size());
  require_size("the mask", vectors.mask.size(), count * vectors.points);
  require_size("the table", vectors.table.size(), count * line_values);
  std::ranges::fill(vectors.mask, false);
  for (std::size_t line = 0; line < count; ++line) {
    // Zeroing one line at a time leaves it in the cache for the values that follow.
    float* const table = vectors.table.data() + line * line_values;
    std::fill_n(table, line_values, 0.0F);
    vectors.centres[line] = {};
    if (line >= runs_.size()) continue;
    if (vectors.classes > 0 && (labels[line] < 0 || labels[line] >= vectors.classes))
      fail_input("line {} has the label {}; give 0 to {}", line, labels[line], vectors.classes - 1);
    vectors.centres[line] = write_line(runs_[line], labels[line], vectors, table);
    std::fill_n(vectors.mask.data() + line * vectors.points, std::min(runs_[line].count, vectors.points), true);
  }
}

}  // namespace rasterfeed::polylines
