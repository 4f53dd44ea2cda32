#pragma once

#include <cstdint>

namespace rasterfeed {

inline constexpr std::uint64_t mix_increment = 0x9e3779b97f4a7c15;

/// SplitMix64's step. Resume states rely on it: its results may never change.
constexpr std::uint64_t mix(std::uint64_t value) {
  value += mix_increment;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

/// Maps random bits to a number in [0, 1).
constexpr double fraction_of(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

/// The random number in [0, 1) at position `index` of the sequence that `key` selects.
constexpr double uniform(std::uint64_t key, std::uint64_t index) { return fraction_of(mix(mix(key) ^ index)); }

}  // namespace rasterfeed
