#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rasterfeed/dtype.h"

/// The table of a sample's keys. Records, batches, both assemblers and the command line follow it, so a new key is a
/// row here and the line that writes its value. docs/extending.md has an example.
namespace rasterfeed {

inline constexpr int host_id_bytes = 70;

/// These stand for lengths that the config decides.
namespace length {
inline constexpr int future_steps = -1;
inline constexpr int history_steps = -2;  ///< Without the present.
inline constexpr int history_poses = -3;  ///< With the present.
}  // namespace length

/// Which batches have a key.
enum class Given {
  always,
  for_agents,
  for_ego,
  with_history,
  on_request,  ///< Only if the loader's `keys` name it, so that l5kit's batches keep exactly l5kit's keys.
};

/// Who makes a key's values.
enum class Origin {
  record,   ///< A producer writes them into the sample's record.
  picture,  ///< A renderer draws them.
  dataset,  ///< The consumer knows them when it asks for the sample.
};

struct KeyRow {
  std::string_view name;
  DType dtype;
  std::array<int, 3> shape = {};  ///< The first 0 ends it.
  Given given = Given::always;
  Origin origin = Origin::record;
};

/// l5kit's keys in its order, and then ours.
inline constexpr auto key_table = std::to_array<KeyRow>({
    {"frame_index", DType::int64},
    {"image", DType::uint8, {}, Given::always, Origin::picture},
    {"target_positions", DType::float32, {length::future_steps, 2}},
    {"target_yaws", DType::float32, {length::future_steps, 1}},
    {"target_velocities", DType::float32, {length::future_steps, 2}},
    {"target_availabilities", DType::float32, {length::future_steps}},
    {"history_positions", DType::float32, {length::history_poses, 2}},
    {"history_yaws", DType::float32, {length::history_poses, 1}},
    {"history_velocities", DType::float32, {length::history_steps, 2}},
    {"history_availabilities", DType::float32, {length::history_poses}},
    {"world_to_image", DType::float64, {3, 3}},
    {"raster_from_agent", DType::float64, {3, 3}},
    {"raster_from_world", DType::float64, {3, 3}},
    {"agent_from_world", DType::float64, {3, 3}},
    {"world_from_agent", DType::float64, {3, 3}},
    {"centroid", DType::float64, {2}},
    {"yaw", DType::float64},
    {"extent", DType::float32, {3}, Given::for_agents},
    {"extent", DType::float64, {3}, Given::for_ego},
    {"history_extents", DType::float32, {length::history_poses, 2}},
    {"future_extents", DType::float32, {length::future_steps, 2}},
    {"curr_speed", DType::float32, {}, Given::with_history},
    {"scene_index", DType::int64},
    {"host_id", DType::uint8, {host_id_bytes}},
    {"timestamp", DType::int64},
    {"track_id", DType::int64},
    {"index", DType::int64, {}, Given::on_request, Origin::dataset},
    {"source", DType::int64, {}, Given::on_request, Origin::dataset},
    {"agent_class", DType::int64, {}, Given::on_request},
});

/// It changes with any row, so that a renderer of another build cannot fill records of another layout.
inline constexpr std::uint64_t key_table_digest = [] {
  std::uint64_t digest = 0;
  const auto add = [&digest](int value) { digest = digest * 1'000'003 + static_cast<std::uint64_t>(value); };
  for (const KeyRow& row : key_table) {
    for (const char letter : row.name) add(letter);
    for (const int length : row.shape) add(length);
    add(static_cast<int>(row.dtype));
    add(static_cast<int>(row.origin));
  }
  return digest;
}();

}  // namespace rasterfeed
