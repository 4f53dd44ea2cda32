#include "producer/sample/fields/mtr_map.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "producer/sample/fields/map_cache.h"
#include "producer/sample/fields/mtr_frame.h"
#include "producer/sample/fields/mtr_polylines.h"

namespace rasterfeed {
namespace {

/// A radix sort, which for a thousand values is several times as fast as std::sort. Ties keep their order.
void sort_by_high_half(std::vector<std::uint64_t>& values) {
  static thread_local std::vector<std::uint64_t> kept;
  std::vector<std::uint64_t>& sorted = kept;
  sorted.resize(values.size());
  for (int shift = 32; shift < 64; shift += 8) {
    std::array<std::uint32_t, 256> starts{};
    for (const std::uint64_t value : values) ++starts[value >> shift & 255];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const std::uint64_t value : values) sorted[starts[value >> shift & 255]++] = value;
    values.swap(sorted);
  }
}

/// Numbers of polylines, in the low half of each value: all in the map's order if there is room, or else the nearest,
/// in rising distance.
void choose_polylines(const MtrPolylines& lines, MtrFrame::Pair from, std::size_t room,
                      std::vector<std::uint64_t>& chosen) {
  const std::size_t count = lines.size();
  if (count <= room) {
    chosen.resize(count);
    return std::iota(chosen.begin(), chosen.end(), 0);
  }
  static thread_local std::vector<float> kept;
  kept.resize(count);
  float* const squares = kept.data();
  const float* const x = lines.centre_x.data();
  const float* const y = lines.centre_y.data();
  for (std::size_t i = 0; i < count; ++i)
    squares[i] = (from[0] - x[i]) * (from[0] - x[i]) + (from[1] - y[i]) * (from[1] - y[i]);

  // A city has too many to sort, so first find a circle that holds enough. Distances have the order of their bits.
  const auto bits_at = [squares](std::size_t i) { return std::bit_cast<std::int32_t>(squares[i]) & INT32_MAX; };
  const auto count_within = [&](std::int32_t bits) {
    std::uint32_t within = 0;
    for (std::size_t i = 0; i < count; ++i) within += bits_at(i) <= bits ? 1 : 0;
    return within;
  };
  constexpr std::int32_t doubling = 1 << 23;
  auto limit = std::bit_cast<std::int32_t>(64.0F * 64.0F);
  while (count_within(limit) < room) limit = limit < INT32_MAX - doubling ? limit + doubling : INT32_MAX;
  chosen.resize(count_within(limit) + 1);
  std::uint64_t* to = chosen.data();
  for (std::size_t i = 0; i < count; ++i) {
    *to = std::uint64_t{1} * bits_at(i) << 32 | i;
    to += bits_at(i) <= limit ? 1 : 0;
  }
  chosen.pop_back();
  sort_by_high_half(chosen);
  chosen.resize(room);
}

std::array<FourFloats, 4> transposed(FourFloats a, FourFloats b, FourFloats c, FourFloats d) {
  const FourFloats low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const FourFloats low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const FourFloats high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const FourFloats high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return {__builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5), __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7),
          __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5), __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7)};
}

/// It works on four points at once. Those past the polyline's end are read, but neither written nor counted.
void write_mtr_polyline(const MtrPolylines& lines, std::uint32_t number, const MtrFrame frame, float* to,
                        float* centre) {
  const std::size_t first = lines.starts[number];
  const std::size_t end = lines.starts[number + 1];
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

void write_mtr_map(const View& view, const Record& record) {
  const MtrConfig& config = view.config.mtr;
  const MtrPolylines::Settings settings{config.point_sampled_interval, config.num_points_each_polyline,
                                        config.driveway_type, config.vector_break_dist_thresh};
  static thread_local MapCache<MtrPolylines::Settings, MtrPolylines> cache;
  const MtrPolylines& lines =
      cache.find(view.world.features(), settings, [&](MtrPolylines& fresh) { fresh.build(view.world, settings); });

  const MtrFrame frame(view, lines.origin);
  const auto [ahead, left] = config.center_offset_of_map;
  static thread_local std::vector<std::uint64_t> chosen;
  choose_polylines(lines, frame.world_point(static_cast<float>(ahead), static_cast<float>(left)),
                   config.num_of_src_polylines, chosen);

  const std::size_t room = config.num_points_each_polyline;
  for (std::size_t row = 0; row < chosen.size(); ++row) {
    const auto number = static_cast<std::uint32_t>(chosen[row]);
    write_mtr_polyline(lines, number, frame, record.values<float>("map_polylines") + row * room * 9,
                       record.values<float>("map_polylines_center") + row * 3);
    std::fill_n(record.values<bool>("map_polylines_mask") + row * room, lines.starts[number + 1] - lines.starts[number],
                true);
  }
}

}  // namespace rasterfeed
