#include <algorithm>

#include "formats/core/map_cache.h"
#include "formats/mtr/frame.h"
#include "formats/mtr/keys.h"
#include "formats/mtr/polylines.h"

namespace rasterfeed::mtr {
namespace {

std::array<FourFloats, 4> transposed(FourFloats a, FourFloats b, FourFloats c, FourFloats d) {
  const FourFloats low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const FourFloats low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const FourFloats high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const FourFloats high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return {__builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5), __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7),
          __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5), __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7)};
}

/// Works on four points at once. Those past the polyline's end are read, but neither written nor counted.
void write_polyline(const Polylines& lines, Rows points, const CentreFrame frame, float* to, float* centre) {
  const auto [first, end] = points;
  FourFloats sum{};
  // A point also has the x and y of the one before it. The first has its own.
  const auto [first_x, first_y] = frame.position(lines.x[first], lines.y[first]);
  FourFloats earlier_x = {0, 0, 0, first_x};
  FourFloats earlier_y = {0, 0, 0, first_y};
  for (std::size_t i = first; i < end; i += 4) {
    const auto [x, y] = frame.position(load_four(&lines.x[i]), load_four(&lines.y[i]));
    const auto [along_x, along_y] = frame.direction(load_four(&lines.direction_x[i]), load_four(&lines.direction_y[i]));
    const FourFloats before_x = __builtin_shufflevector(earlier_x, x, 3, 4, 5, 6);
    const FourFloats before_y = __builtin_shufflevector(earlier_y, y, 3, 4, 5, 6);
    const auto heads = transposed(x, y, frame.height(load_four(&lines.z[i])), along_x);
    const auto tails = transposed(along_y, load_four(&lines.direction_z[i]), load_four(&lines.type[i]), before_x);
    for (int point = 0; point < 4; ++point) {
      if (i + point == end) break;
      std::memcpy(to, &heads[point], sizeof(FourFloats));
      std::memcpy(to + 4, &tails[point], sizeof(FourFloats));
      to[8] = before_y[point];
      to += 9;
      sum += heads[point];
    }
    earlier_x = x;
    earlier_y = y;
  }
  for (const int axis : {0, 1, 2}) centre[axis] = sum[axis] / static_cast<float>(end - first);
}

}  // namespace

void write_map(const View& view, const Keys& keys, const Record& record) {
  if (!record.has(keys.map)) return;
  const Settings& config = keys.settings;
  const Polylines::Settings settings{config.point_sampled_interval, config.num_points_each_polyline,
                                     config.driveway_type, config.vector_break_dist_thresh};
  static thread_local MapCache<Polylines::Settings, Polylines> cache;
  Polylines& lines =
      cache.find(view.world.features(), settings, [&](Polylines& fresh) { fresh.build(view.world, settings); });

  const CentreFrame frame(view, lines.origin);
  const auto [ahead, left] = config.center_offset_of_map;
  const std::span<const std::uint32_t> chosen = lines.centres.nearest(
      frame.world_point(static_cast<float>(ahead), static_cast<float>(left)), config.num_of_src_polylines);

  // A city's polylines are rarely in the processor's cache, so each is prefetched some rows ahead.
  constexpr std::size_t rows_ahead = 6;
  static thread_local std::vector<Rows> scratch;
  std::vector<Rows>& runs = scratch;
  runs.clear();
  for (const std::uint32_t number : chosen) runs.push_back({lines.starts[number], lines.starts[number + 1]});

  const std::size_t room = config.num_points_each_polyline;
  const std::size_t rows = config.num_of_src_polylines;
  const std::size_t row_values = room * Keys::point_features;
  float* const values = record.values(keys.map_polylines);
  // Rows are cleared a few at a time, so that they are still in the nearest cache when they are written.
  const std::size_t rows_at_once = 4096 / row_values + 1;
  for (std::size_t first = 0; first < rows; first += rows_at_once) {
    const std::size_t end = std::min(first + rows_at_once, rows);
    std::fill(values + first * row_values, values + end * row_values, 0.0F);
    for (std::size_t row = first; row < std::min(end, runs.size()); ++row) {
      if (row + rows_ahead < runs.size()) lines.prefetch(runs[row + rows_ahead]);
      write_polyline(lines, runs[row], frame, values + row * row_values,
                     record.values(keys.map_polylines_center) + row * 3);
      std::fill_n(record.values(keys.map_polylines_mask) + row * room, runs[row].size(), true);
    }
  }
}

}  // namespace rasterfeed::mtr
