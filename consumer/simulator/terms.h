#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

namespace rasterfeed::sim {

/// What a step measures of each controlled agent, for rewards. A term that the source cannot test is NaN.
enum class Term : std::uint8_t {
  collision,  ///< The rules::Side that is hit, or -1. Only agents that samples show count.
  off_road,   ///< Metres from the road to the furthest corner.
  red_light,  ///< 1 if the step crossed a stop line on red, and else 0.
  wrong_way,  ///< The step's metres, if they went against the lanes.
  comfort,    ///< The harsh part of the step's change of velocity, in m/s.
  progress,   ///< Metres along the recorded path. This and the next need Settings::has_paths.
  goal,       ///< 1 in the step that reaches the end of the recorded path, and else 0.
};
inline constexpr auto term_names =
    std::to_array<std::string_view>({"collision", "off_road", "red_light", "wrong_way", "comfort", "progress", "goal"});

using TermSet = std::bitset<term_names.size()>;

constexpr std::size_t index_of(Term term) { return static_cast<std::size_t>(term); }

struct Terms {
  double& operator[](Term term) { return values[index_of(term)]; }

  std::array<double, term_names.size()> values = {-1};
};

}  // namespace rasterfeed::sim
