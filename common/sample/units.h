#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

/// Detects yaws that are clearly not in radians, and timestamps that are clearly not in nanoseconds.
namespace rasterfeed {

struct TimedPose {
  double seconds, x, y, yaw;
};

/// One track's poses, the oldest first.
using PoseList = std::vector<TimedPose>;

/// Whether a yaw is more than a full turn from 0. It is then in degrees, or has been unwrapped.
inline bool exceeds_a_turn(double yaw) { return yaw > 6.4 || yaw < -6.4; }

/// The first track whose yaws are in degrees. With `may_be_unwrapped`, a large yaw alone is no sign of that.
std::optional<std::size_t> find_yaws_in_degrees(std::span<const PoseList> tracks, bool may_be_unwrapped);

/// Returns the end of an error message if these rising timestamps are clearly not nanoseconds, and otherwise "".
std::string fault_of_time_unit(std::span<const std::int64_t> timestamps, std::span<const PoseList> tracks);

/// The seconds from each rising timestamp to the next, the shortest first.
std::vector<double> sorted_intervals(std::span<const std::int64_t> timestamps);

}  // namespace rasterfeed
