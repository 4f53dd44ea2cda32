#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rasterfeed/dtype.h"
#include "rasterfeed/role.h"

/// The table of a sample's keys. Records, batches, both assemblers and the command line follow it, so a new key is a
/// row here and the line that writes its value. docs/extending.md has an example.
namespace rasterfeed {

inline constexpr int host_id_bytes = 70;
inline constexpr int scenario_id_bytes = 256;
inline constexpr int object_type_bytes = 16;

/// These stand for lengths that the config decides.
namespace length {
inline constexpr int future_steps = -1;
inline constexpr int history_steps = -2;  ///< Without the present.
inline constexpr int history_poses = -3;  ///< With the present.
inline constexpr int all_poses = -4;      ///< The history, the present and the future.
inline constexpr int other_agents = -5;
inline constexpr int lanes = -6;
inline constexpr int lane_boundaries = -7;
inline constexpr int lane_points = -8;
inline constexpr int crosswalks = -9;
inline constexpr int crosswalk_points = -10;
inline constexpr int objects = -11;
inline constexpr int object_features = -12;
inline constexpr int polylines = -13;
inline constexpr int polyline_points = -14;
}  // namespace length

/// Keys that are made together. A part takes room and time only if a stream wants one of its keys.
enum class Part : std::uint8_t {
  subject,  ///< Every record has this one.
  raster,
  future_layers,
  vector_subject,
  other_agents,
  other_futures,
  lanes,
  crosswalks,
  mtr_centre,
  mtr_objects,
  mtr_futures,
  mtr_map,
  attributes,
  measured_velocities,
  others_measured_velocities,
};

/// A set of parts, one bit each.
using Parts = std::uint32_t;
constexpr Parts bit_of(Part part) { return Parts{1} << static_cast<int>(part); }
inline constexpr Parts all_parts = ~Parts{0};
/// All but those that come only on request.
inline constexpr Parts usual_parts = bit_of(Part::measured_velocities) - 1;

/// Which batches have a key, if the config has its part.
enum class Given {
  always,
  for_agents,
  for_ego,
  with_raster,      ///< Without a raster, it comes on request.
  with_history,     ///< The same, and only if there is a history.
  in_a_join,        ///< Of a single source, it comes on request.
  without_vectors,  ///< l5kit's vectorised samples have a key of that name with another dtype.
  on_request,       ///< Only if the loader's `keys` name it, so that l5kit's batches keep exactly l5kit's keys.
  never,            ///< A schema says this of the keys that its config lacks.
};

/// Who makes a key's values.
enum class Origin {
  record,   ///< A producer writes them into the sample's record.
  picture,  ///< A renderer draws them.
  dataset,  ///< The consumer knows them when it asks for the sample.
};

struct KeyRow {
  std::string_view name;
  Role role;
  DType dtype;
  std::array<int, 3> shape = {};  ///< The first 0 ends it.
  Part part = Part::subject;
  Given given = Given::always;
  Origin origin = Origin::record;
  bool is_text = false;  ///< Its last axis holds the bytes of a string, padded with zeros.
};

namespace key_rows {

using enum DType;
using enum Part;
using enum Given;
using enum Role;

constexpr KeyRow as_text(KeyRow row) {
  row.is_text = true;
  return row;
}

// clang-format off
inline constexpr auto table = std::to_array<KeyRow>({
    // l5kit's keys, in its order.
    {"frame_index", identity, int64, {}, subject, with_raster},
    {"image", input, uint8, {}, raster, always, Origin::picture},
    {"target_positions", target, float32, {length::future_steps, 2}},
    {"target_yaws", target, float32, {length::future_steps, 1}},
    {"target_velocities", target, float32, {length::future_steps, 2}, subject, with_raster},
    {"target_availabilities", target, float32, {length::future_steps}, subject, without_vectors},
    {"history_positions", input, float32, {length::history_poses, 2}},
    {"history_yaws", input, float32, {length::history_poses, 1}},
    {"history_velocities", input, float32, {length::history_steps, 2}, subject, with_raster},
    {"history_availabilities", input, float32, {length::history_poses}, subject, without_vectors},
    {"world_to_image", identity, float64, {3, 3}, raster},
    {"raster_from_agent", identity, float64, {3, 3}, raster},
    {"raster_from_world", identity, float64, {3, 3}, raster},
    {"agent_from_world", identity, float64, {3, 3}},
    {"world_from_agent", identity, float64, {3, 3}},
    {"centroid", identity, float64, {2}},
    {"yaw", identity, float64},
    {"extent", input, float32, {3}, subject, for_agents},
    {"extent", input, float64, {3}, subject, for_ego},
    {"history_extents", input, float32, {length::history_poses, 2}},
    {"future_extents", target, float32, {length::future_steps, 2}, subject, with_raster},
    {"curr_speed", input, float32, {}, subject, with_history},
    {"scene_index", identity, int64},
    {"host_id", identity, uint8, {host_id_bytes}},
    {"timestamp", identity, int64},
    {"track_id", identity, int64},

    // Those that its vectorised samples add.
    {"type", input, int64, {}, vector_subject},
    // l5kit's speed is that of the step into the future. Around an agent, it is that of the step before.
    {"speed", target, float32, {}, vector_subject, for_ego},
    {"speed", input, float32, {}, vector_subject, for_agents},
    {"target_extents", target, float32, {length::future_steps, 2}, vector_subject},
    {"target_availabilities", target, boolean, {length::future_steps}, vector_subject},
    {"history_availabilities", input, boolean, {length::history_poses}, vector_subject},
    {"agent_trajectory_polyline", input, float32, {length::history_poses, 3}, vector_subject},
    {"agent_polyline_availability", input, boolean, {length::history_poses}, vector_subject},
    {"all_other_agents_history_positions", input, float32, {length::other_agents, length::history_poses, 2},
     other_agents},
    {"all_other_agents_history_yaws", input, float32, {length::other_agents, length::history_poses, 1}, other_agents},
    {"all_other_agents_history_extents", input, float32, {length::other_agents, length::history_poses, 2},
     other_agents},
    {"all_other_agents_history_availability", input, boolean, {length::other_agents, length::history_poses},
     other_agents},
    {"all_other_agents_types", input, int64, {length::other_agents}, other_agents},
    {"other_agents_polyline", input, float32, {length::other_agents, length::history_poses, 3}, other_agents},
    {"other_agents_polyline_availability", input, boolean, {length::other_agents, length::history_poses}, other_agents},
    {"all_other_agents_future_positions", target, float32, {length::other_agents, length::future_steps, 2},
     other_futures},
    {"all_other_agents_future_yaws", target, float32, {length::other_agents, length::future_steps, 1}, other_futures},
    {"all_other_agents_future_extents", target, float32, {length::other_agents, length::future_steps, 2},
     other_futures},
    {"all_other_agents_future_availability", target, boolean, {length::other_agents, length::future_steps},
     other_futures},
    {"lanes", input, float32, {length::lane_boundaries, length::lane_points, 3}, lanes},
    {"lanes_availabilities", input, boolean, {length::lane_boundaries, length::lane_points}, lanes},
    {"lanes_mid", input, float32, {length::lanes, length::lane_points, 3}, lanes},
    {"lanes_mid_availabilities", input, boolean, {length::lanes, length::lane_points}, lanes},
    {"crosswalks", input, float32, {length::crosswalks, length::crosswalk_points, 3}, crosswalks},
    {"crosswalks_availabilities", input, boolean, {length::crosswalks, length::crosswalk_points}, crosswalks},

    // The Motion Transformer's.
    as_text({"scenario_id", identity, uint8, {scenario_id_bytes}, mtr_centre}),
    {"track_index_to_predict", input, int64, {}, mtr_centre},
    {"center_objects_world", input, float32, {10}, mtr_centre},
    {"center_objects_id", identity, int64, {}, mtr_centre},
    as_text({"center_objects_type", input, uint8, {object_type_bytes}, mtr_centre}),
    {"center_gt_trajs", target, float32, {length::future_steps, 4}, mtr_centre},
    {"center_gt_trajs_mask", target, float32, {length::future_steps}, mtr_centre},
    {"center_gt_final_valid_idx", target, float32, {}, mtr_centre},
    {"center_gt_trajs_src", target, float32, {length::all_poses, 10}, mtr_centre},
    {"obj_trajs", input, float32, {length::objects, length::history_poses, length::object_features}, mtr_objects},
    {"obj_trajs_mask", input, boolean, {length::objects, length::history_poses}, mtr_objects},
    {"obj_trajs_pos", input, float32, {length::objects, length::history_poses, 3}, mtr_objects},
    {"obj_trajs_last_pos", input, float32, {length::objects, 3}, mtr_objects},
    as_text({"obj_types", input, uint8, {length::objects, object_type_bytes}, mtr_objects}),
    {"obj_ids", identity, int64, {length::objects}, mtr_objects},
    {"obj_trajs_future_state", target, float32, {length::objects, length::future_steps, 4}, mtr_futures},
    {"obj_trajs_future_mask", target, float32, {length::objects, length::future_steps}, mtr_futures},
    {"map_polylines", input, float32, {length::polylines, length::polyline_points, 9}, mtr_map},
    {"map_polylines_mask", input, boolean, {length::polylines, length::polyline_points}, mtr_map},
    {"map_polylines_center", input, float32, {length::polylines, 3}, mtr_map},

    // Our own. The config's attributes follow these.
    {"target_image", target, uint8, {}, future_layers, always, Origin::picture},
    {"index", identity, int64, {}, subject, on_request, Origin::dataset},
    {"source", identity, int64, {}, subject, in_a_join, Origin::dataset},
    {"agent_class", identity, int64, {}, subject, on_request},
    {"all_other_agents_track_ids", identity, int64, {length::other_agents}, other_agents, on_request},
    {"history_measured_velocities", input, float32, {length::history_poses, 2}, measured_velocities, on_request},
    {"target_measured_velocities", target, float32, {length::future_steps, 2}, measured_velocities, on_request},
    {"all_other_agents_history_measured_velocities", input, float32, {length::other_agents, length::history_poses, 2},
     others_measured_velocities, on_request},
    {"all_other_agents_future_measured_velocities", target, float32, {length::other_agents, length::future_steps, 2},
     others_measured_velocities, on_request},
});
// clang-format on

}  // namespace key_rows

inline constexpr const auto& key_table = key_rows::table;

/// It changes with any row, so that a renderer of another build cannot fill records of another layout.
inline constexpr std::uint64_t key_table_digest = [] {
  std::uint64_t digest = 0;
  const auto add = [&digest](int value) { digest = digest * 1'000'003 + static_cast<std::uint64_t>(value); };
  for (const KeyRow& row : key_table) {
    for (const char letter : row.name) add(letter);
    for (const int length : row.shape) add(length);
    add(static_cast<int>(row.dtype));
    add(static_cast<int>(row.part));
    add(static_cast<int>(row.origin));
  }
  return digest;
}();

}  // namespace rasterfeed
