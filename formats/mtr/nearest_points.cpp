#include "formats/mtr/nearest_points.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

namespace rasterfeed {
namespace {

/// These bits sort in the same order as the squared distances, even those that are not finite.
std::int32_t bits_of_square(float square) { return std::bit_cast<std::int32_t>(square) & INT32_MAX; }

/// A radix sort, which for a thousand values is several times as fast as std::sort. Ties keep their order.
void sort_by_high_half(std::vector<std::uint64_t>& values, std::vector<std::uint64_t>& spare) {
  std::array<std::array<std::uint32_t, 256>, 4> starts{};
  for (const std::uint64_t value : values) {
    for (int byte = 0; byte < 4; ++byte) ++starts[byte][value >> (32 + 8 * byte) & 255];
  }
  spare.resize(values.size());
  for (int byte = 0; byte < 4; ++byte) {
    std::exclusive_scan(starts[byte].begin(), starts[byte].end(), starts[byte].begin(), 0U);
    for (const std::uint64_t value : values) spare[starts[byte][value >> (32 + 8 * byte) & 255]++] = value;
    values.swap(spare);
  }
}

void sort_ties_by_low_half(std::vector<std::uint64_t>& values) {
  for (auto tie = values.begin(); (tie = std::is_sorted_until(tie, values.end())) != values.end();) {
    const auto differs = [high = *tie >> 32](std::uint64_t value) { return value >> 32 != high; };
    const auto first = std::find_if(std::make_reverse_iterator(tie), values.rend(), differs).base();
    tie = std::find_if(tie, values.end(), differs);
    std::sort(first, tie);
  }
}

}  // namespace

void NearestPoints::clear() {
  x_.clear();
  y_.clear();
  numbers_.clear();
  searches_ = 0;
}

void NearestPoints::sort_by_x() {
  if (!std::ranges::all_of(x_, [](float x) { return std::isfinite(x); })) return;
  std::vector<std::tuple<float, float, std::uint32_t>> points;
  points.reserve(x_.size());
  for (std::size_t i = 0; i < x_.size(); ++i) points.emplace_back(x_[i], y_[i], i);
  std::ranges::sort(points, {}, [](const auto& point) { return std::get<0>(point); });
  numbers_.resize(points.size());
  for (std::size_t i = 0; i < points.size(); ++i) std::tie(x_[i], y_[i], numbers_[i]) = points[i];
}

void NearestPoints::find_within(std::array<float, 2> from, std::int32_t limit) {
  const auto [from_x, from_y] = from;
  std::size_t first = 0;
  std::size_t count = x_.size();
  if (!numbers_.empty()) {
    // Only a strip of the map can be near enough.
    const auto is_near = [&](float x) { return bits_of_square((from[0] - x) * (from[0] - x)) <= limit; };
    const auto begin = std::ranges::partition_point(x_, [&](float x) { return x < from[0] && !is_near(x); });
    first = begin - x_.begin();
    count = std::partition_point(begin, x_.end(), is_near) - begin;
  }
  squares_.resize(std::max(squares_.size(), count));
  std::int32_t* const squares = squares_.data();
  const float* const x = x_.data() + first;
  const float* const y = y_.data() + first;
  std::uint32_t within = 0;
  for (std::size_t i = 0; i < count; ++i) {
    squares[i] = bits_of_square((from_x - x[i]) * (from_x - x[i]) + (from_y - y[i]) * (from_y - y[i]));
    within += squares[i] <= limit ? 1 : 0;
  }
  // A branch on whether a point is near would be unpredictable. So the loop writes every point, and counts the near.
  found_.resize(within + 1);
  std::uint64_t* to = found_.data();
  for (std::size_t i = 0; i < count; ++i) {
    *to = std::uint64_t{1} * squares[i] << 32 | (numbers_.empty() ? i : numbers_[first + i]);
    to += squares[i] <= limit ? 1 : 0;
  }
  found_.pop_back();
}

std::span<const std::uint32_t> NearestPoints::nearest(std::array<float, 2> from, std::size_t count) {
  nearest_.resize(std::min(count, x_.size()));
  if (x_.size() <= count) {
    std::iota(nearest_.begin(), nearest_.end(), 0);
    return nearest_;
  }
  // Sorting pays only for a map that many samples share.
  if (++searches_ == 32) sort_by_x();
  // A city has too many points to sort, so first find a circle that holds enough. Each try doubles its area.
  constexpr std::int32_t doubling = 1 << 23;
  std::int32_t limit = bits_of_square(64.0F * 64.0F);
  for (find_within(from, limit); found_.size() < count; find_within(from, limit)) {
    limit = limit < INT32_MAX - doubling ? limit + doubling : INT32_MAX;
  }
  sort_by_high_half(found_, spare_);
  sort_ties_by_low_half(found_);
  for (std::size_t i = 0; i < count; ++i) nearest_[i] = static_cast<std::uint32_t>(found_[i]);
  return nearest_;
}

}  // namespace rasterfeed
