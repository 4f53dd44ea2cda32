#include "producer/sample/fields/mtr_map.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "producer/sample/fields/map_cache.h"
#include "producer/sample/fields/mtr_frame.h"
#include "producer/sample/fields/mtr_polylines.h"

namespace rasterfeed {
namespace {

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
  chosen.clear();
  for (std::size_t i = 0; i < count; ++i) {
    if (bits_at(i) <= limit) chosen.push_back(std::uint64_t{1} * bits_at(i) << 32 | i);
  }
  const auto end = chosen.begin() + static_cast<std::ptrdiff_t>(room);
  std::nth_element(chosen.begin(), end, chosen.end());
  chosen.erase(end, chosen.end());
  std::ranges::sort(chosen);
}

void write_mtr_polyline(const MtrPolylines& lines, std::uint32_t number, const MtrFrame frame, float* to,
                        float* centre) {
  const std::size_t first = lines.starts[number];
  const std::size_t end = lines.starts[number + 1];
  std::array<float, 3> sum{};
  MtrFrame::Pair before = frame.position(lines.x[first], lines.y[first]);
  for (std::size_t i = first; i < end; ++i, to += 9) {
    const auto [x, y] = frame.position(lines.x[i], lines.y[i]);
    const float z = frame.height(lines.z[i]);
    const auto [direction_x, direction_y] = frame.direction(lines.direction_x[i], lines.direction_y[i]);
    const std::array values = {x,         y,        z, direction_x, direction_y, lines.direction_z[i], lines.type[i],
                               before[0], before[1]};
    for (std::size_t k = 0; k < values.size(); ++k) to[k] = values[k];
    before = {x, y};
    sum = {sum[0] + x, sum[1] + y, sum[2] + z};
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
