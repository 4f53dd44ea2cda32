#pragma once

#include <cstdint>
#include <optional>

#include "rasterfeed/config.h"

namespace rasterfeed {

/// What counts as a sample, for a format whose own section says so.
struct SubjectChoice {
  enum class Kind : std::uint8_t { scored, focal, all, ego, scene };

  Kind kind;
  int present;  ///< The frame at which every scene has its samples, or -1 for the source's own.
  // These three are as in SelectionRule.
  bool prefers_focal = false;
  double seen_after = 0;
  double whole_future = 0;
};

/// The choice of the first of the config's formats that makes one.
std::optional<SubjectChoice> subject_choice(const Config& config);

}  // namespace rasterfeed
