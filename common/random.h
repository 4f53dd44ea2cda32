#pragma once

#include <cstdint>

namespace rasterfeed {

/// SplitMix64's step. Resume states rely on it: its results may never change.
constexpr std::uint64_t mix(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

/// Draw number `draw` of a key, from 0 up to 1.
constexpr double uniform(std::uint64_t key, std::uint64_t draw) {
  return static_cast<double>(mix(mix(key) ^ draw) >> 11) * 0x1p-53;
}

}  // namespace rasterfeed
