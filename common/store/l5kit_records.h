#pragma once

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "rasterfeed/config.h"

/// How the values of l5kit's records become a store's, whether they come from a zarr or from a caller's arrays.
namespace rasterfeed {

using LabelProbabilities = std::array<float, static_cast<std::size_t>(AgentClass::research_dontcare) + 1>;

/// The sum that l5kit compares with filter_agents_threshold.
inline float agent_probability(const LabelProbabilities& labels) {
  float sum = 0;
  for (auto i = std::size_t(AgentClass::car); i <= std::size_t(AgentClass::animal); ++i) sum += labels[i];
  return sum;
}

inline AgentClass most_probable_class(const LabelProbabilities& labels) {
  return static_cast<AgentClass>(std::ranges::max_element(labels) - labels.begin());
}

/// From the first two values of a rotation matrix's first column.
inline double yaw_of_rotation(double cosine, double sine) {
  const bool points_straight_up = std::sqrt(cosine * cosine + sine * sine) <= 4 * DBL_EPSILON;
  return points_straight_up ? 0 : std::atan2(sine, cosine);
}

}  // namespace rasterfeed
