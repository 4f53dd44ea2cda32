#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "rasterfeed/config.h"

namespace rasterfeed {

/// The track id that stands for the ego, as in a sample.
inline constexpr std::int64_t ego_track_id = -1;

/// In world metres, and in radians anticlockwise from the x axis.
struct Pose {
  double x = 0;
  double y = 0;
  double yaw = 0;
};

/// One agent in one frame.
struct Agent {
  std::int64_t track_id = 0;
  Pose pose = {};                    ///< Of the box's centre. Samples see the yaw as float32, as in a store.
  std::array<float, 3> extent = {};  ///< Length, width and height in metres.
  AgentClass agent_class = AgentClass::car;
  float probability = 1;  ///< The agent is drawn only if this is above filter_agents_threshold.
  /// As measured, in metres per second along the world's axes. Only live samples read it, for some layers and keys.
  std::array<float, 2> velocity = {NAN, NAN};
};

}  // namespace rasterfeed
