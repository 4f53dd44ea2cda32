#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace rasterfeed {

/// Finds the nearest of many points. They are numbered in the order in which they were added.
class NearestPoints {
 public:
  void clear();
  void add(float x, float y) {
    x_.push_back(x);
    y_.push_back(y);
  }

  /// All numbers in their order if there are at most `count`. Otherwise that many, by rising distance, and by number
  /// where distances tie. They are valid until the next call.
  std::span<const std::uint32_t> nearest(std::array<float, 2> from, std::size_t count);

 private:
  void sort_by_x();
  /// Fills `found_` with the points whose squared distance has at most these bits.
  void find_within(std::array<float, 2> from, std::int32_t limit);

  std::vector<float> x_, y_;
  std::vector<std::uint32_t> numbers_;  ///< Of the points, once they are sorted by x. Until then it is empty.
  std::size_t searches_ = 0;
  std::vector<std::int32_t> squares_;
  std::vector<std::uint64_t> found_, spare_;  ///< Each has a squared distance's bits above a point's number.
  std::vector<std::uint32_t> nearest_;
};

}  // namespace rasterfeed
