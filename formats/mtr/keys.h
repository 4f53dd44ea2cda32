#pragma once

#include <array>

#include "formats/core/format.h"

/// The settings and the keys of the Motion Transformer's samples, under its names.
namespace rasterfeed::mtr {

/// Waymo's types of object, with its numbers.
enum class ObjectType : std::uint8_t { unset, vehicle, pedestrian, cyclist, other };

inline constexpr std::array<std::string_view, 5> object_type_names = {"TYPE_UNSET", "TYPE_VEHICLE", "TYPE_PEDESTRIAN",
                                                                      "TYPE_CYCLIST", "TYPE_OTHER"};

constexpr ObjectType object_type_of(AgentClass agent_class) {
  using enum AgentClass;
  if (agent_class >= car && agent_class <= other_vehicle) return ObjectType::vehicle;
  if (agent_class >= bicycle && agent_class <= motorcyclist) return ObjectType::cyclist;
  if (agent_class == pedestrian) return ObjectType::pedestrian;
  return agent_class == not_set ? ObjectType::unset : ObjectType::other;
}

struct Settings {
  int point_sampled_interval = 1;
  int num_points_each_polyline = 20;
  double vector_break_dist_thresh = 1;
  int num_of_src_polylines = 768;
  std::array<double, 2> center_offset_of_map = {30, 0};
  bool without_hdmap = false;
  /// A scene has samples only if one of its centre objects has one of these types. Empty means any.
  std::vector<ObjectType> filter_info_by_object_type = {ObjectType::vehicle, ObjectType::pedestrian,
                                                        ObjectType::cyclist};
  std::vector<ObjectType> object_type = {};  ///< Only objects of these types are centres. Empty means all.
  int sample_interval = 1;                   ///< Only every nth scene has samples.

  // MTR itself lacks these two.
  bool fix_pedestrian_flag = false;
  int driveway_type = 0;  ///< The type that the points of a driveway get. With 0, driveways are left out.
};

struct Keys {
  using enum Role;
  static constexpr int id_bytes = 256;
  static constexpr int type_bytes = 16;
  static constexpr int point_features = 9;
  static constexpr GroupReads of_objects = {.velocities = true, .heights = true, .order_of_tracks = true};

  Settings settings;
  const Config& config;
  Fields& fields;
  std::int64_t past = config.history_num_frames + 1;  ///< With the present.
  std::int64_t future = config.future_num_frames;
  std::int64_t room = agent_capacity(config);
  std::int64_t object_features = 18 + past;  ///< Includes a one-hot column for each past step.
  std::int64_t lines = settings.num_of_src_polylines;
  std::int64_t points = settings.num_points_each_polyline;

  Fields::Group centre = fields.add_group(Presence::by_default, of_objects);
  Key<std::uint8_t> scenario_id = centre.add<std::uint8_t>("scenario_id", identity, {id_bytes}, {.is_text = true});
  Key<std::int64_t> track_index_to_predict = centre.add<std::int64_t>("track_index_to_predict", input);
  Key<float> center_objects_world = centre.add<float>("center_objects_world", input, {10});
  Key<std::int64_t> center_objects_id = centre.add<std::int64_t>("center_objects_id", identity);
  Key<std::uint8_t> center_objects_type =
      centre.add<std::uint8_t>("center_objects_type", input, {type_bytes}, {.is_text = true});
  Key<float> center_gt_trajs = centre.add<float>("center_gt_trajs", target, {future, 4});
  Key<float> center_gt_trajs_mask = centre.add<float>("center_gt_trajs_mask", target, {future});
  Key<float> center_gt_final_valid_idx = centre.add<float>("center_gt_final_valid_idx", target);
  Key<float> center_gt_trajs_src = centre.add<float>("center_gt_trajs_src", target, {past + future, 10});

  Fields::Group objects = fields.add_group(Presence::by_default, of_objects);
  Key<float> obj_trajs = objects.add<float>("obj_trajs", input, {room, past, object_features});
  Key<bool> obj_trajs_mask = objects.add<bool>("obj_trajs_mask", input, {room, past});
  Key<float> obj_trajs_pos = objects.add<float>("obj_trajs_pos", input, {room, past, 3});
  Key<float> obj_trajs_last_pos = objects.add<float>("obj_trajs_last_pos", input, {room, 3});
  Key<std::uint8_t> obj_types = objects.add<std::uint8_t>("obj_types", input, {room, type_bytes}, {.is_text = true});
  Key<std::int64_t> obj_ids = objects.add<std::int64_t>("obj_ids", identity, {room});

  Fields::Group futures = fields.add_group(Presence::by_default, of_objects);
  Key<float> obj_trajs_future_state = futures.add<float>("obj_trajs_future_state", target, {room, future, 4});
  Key<float> obj_trajs_future_mask = futures.add<float>("obj_trajs_future_mask", target, {room, future});

  Fields::Group map =
      fields.add_group(settings.without_hdmap ? Presence::never : Presence::by_default, {.heights = true});
  // This key is so large that zeroing it beforehand would push all else out of the processor's cache.
  Key<float> map_polylines =
      map.add<float>("map_polylines", input, {lines, points, point_features}, {.is_written_whole = true});
  Key<bool> map_polylines_mask = map.add<bool>("map_polylines_mask", input, {lines, points});
  Key<float> map_polylines_center = map.add<float>("map_polylines_center", input, {lines, 3});
};

// Each function writes only those of its groups that the record has.
void write_agents(const View& view, const Keys& keys, const Record& record);
void write_map(const View& view, const Keys& keys, const Record& record);

}  // namespace rasterfeed::mtr
