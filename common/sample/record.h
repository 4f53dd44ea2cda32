#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "rasterfeed/config.h"
#include "rasterfeed/dtype.h"

namespace rasterfeed {

inline constexpr std::size_t host_id_bytes = 70;

/// One key of a sample, other than its image.
struct Field {
  std::string_view key;
  DType dtype;
  std::vector<std::int64_t> shape;
  std::size_t offset;  ///< In the record.
  std::size_t bytes;
};

/// Where a trajectory's five float32 arrays lie in the record.
struct TrajectoryOffsets {
  std::size_t positions, yaws, velocities, availabilities, extents;
};

/// The start of every record: the keys whose size no config changes.
struct RecordHead {
  double raster_from_world[9];
  double raster_from_agent[9];
  double agent_from_world[9];
  double world_from_agent[9];
  double centroid[2];
  double yaw;
  double ego_extent[3];  ///< l5kit gives the recording vehicle's extent as float64, and an agent's as float32.
  std::int64_t frame_index;
  std::int64_t scene_index;
  std::int64_t timestamp;
  std::int64_t track_id;
  float agent_extent[3];
  float curr_speed;
  std::uint8_t host_id[host_id_bytes];
};

/// A record is one sample's fields in one block of bytes: a RecordHead, then the two trajectories.
struct RecordLayout {
  explicit RecordLayout(const Config& config);

  /// The keys of l5kit's AgentDataset or EgoDataset, in its order.
  std::vector<Field> fields(bool ego) const;

  int future_steps;
  int history_steps;  ///< Without the present.
  TrajectoryOffsets future{};
  TrajectoryOffsets history{};
  std::size_t bytes = 0;
};

}  // namespace rasterfeed
