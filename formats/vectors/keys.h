#pragma once

#include "formats/core/format.h"

/// The settings and the keys of l5kit's vectorised samples, under its names.
namespace rasterfeed::vectors {

struct Settings {
  int history_num_frames_agents;
  int other_agents_num;
  int max_num_lanes;
  int max_points_per_lane;
  int max_num_crosswalks;
  int max_points_per_crosswalk;
  double max_agents_distance;
  double max_retrieval_distance_m;
};

/// Four arrays of agents by steps.
struct PoseKeys {
  PoseKeys(Fields::Group& group, const std::string& prefix, Role role, std::int64_t agents, std::int64_t steps)
      : positions(group.add<float>(prefix + "positions", role, {agents, steps, 2})),
        yaws(group.add<float>(prefix + "yaws", role, {agents, steps, 1})),
        extents(group.add<float>(prefix + "extents", role, {agents, steps, 2})),
        availability(group.add<bool>(prefix + "availability", role, {agents, steps})) {}

  Key<float> positions, yaws, extents;
  Key<bool> availability;
};

/// Lines of points with three values each, and their mask.
struct LineKeys {
  LineKeys(Fields::Group& group, const std::string& name, const std::string& mask, std::int64_t lines,
           std::int64_t points)
      : values(group.add<float>(name, Role::input, {lines, points, 3})),
        available(group.add<bool>(mask, Role::input, {lines, points})) {}

  Key<float> values;
  Key<bool> available;
};

struct Keys {
  using enum Role;

  Keys(const Settings& given, const FormatContext& context)
      : settings(given),
        common(context.common),
        fields(context.fields),
        past(history_steps(context.config) + 1),
        future(context.config.future_num_frames) {
    using enum AttributeKey::Owner;
    const Config& config = context.config;
    add_attribute_keys(config, track, attributes, "all_other_agents_", input, {agents}, track_attributes);
    add_attribute_keys(config, state, attributes, "all_other_agents_history_", input, {agents, past}, past_attributes);
    add_attribute_keys(config, state, attributes, "all_other_agents_future_", target, {agents, future},
                       future_attributes);
  }

  Settings settings;
  const CommonKeys& common;
  Fields& fields;
  std::int64_t past, future;  ///< The numbers of steps. The past includes the present.
  std::int64_t agents = settings.other_agents_num;

  Fields::Group subject = fields.add_group();
  Key<std::int64_t> type = subject.add<std::int64_t>("type", input);
  // l5kit's speed is that of the step into the future. Around an agent, it is that of the step before.
  Key<float> future_speed = subject.add<float>("speed", target, {}, {.subjects = Subjects::ego});
  Key<float> present_speed =
      subject.add<float>("speed", input, {}, {.subjects = Subjects::agents, .velocity_steps = 1});
  Key<float> target_extents = subject.add<float>("target_extents", target, {future, 2});
  Key<bool> target_availabilities = subject.add<bool>("target_availabilities", target, {future}, {.replaces = true});
  Key<bool> history_availabilities = subject.add<bool>("history_availabilities", input, {past}, {.replaces = true});
  Key<float> polyline = subject.add<float>("agent_trajectory_polyline", input, {past, 3});
  Key<bool> polyline_availability = subject.add<bool>("agent_polyline_availability", input, {past});

  Fields::Group others = fields.add_group();
  PoseKeys others_past{others, "all_other_agents_history_", input, agents, past};
  LineKeys others_polyline{others, "other_agents_polyline", "other_agents_polyline_availability", agents, past};
  Key<std::int64_t> others_types = others.add<std::int64_t>("all_other_agents_types", input, {agents});
  Key<std::int64_t> others_ids =
      others.add<std::int64_t>("all_other_agents_track_ids", identity, {agents}, {.presence = Presence::on_request});

  Fields::Group futures = fields.add_group();
  PoseKeys others_future{futures, "all_other_agents_future_", target, agents, future};

  Fields::Group lanes = fields.add_group();
  LineKeys boundaries{lanes, "lanes", "lanes_availabilities", 2 * settings.max_num_lanes, settings.max_points_per_lane};
  LineKeys middles{lanes, "lanes_mid", "lanes_mid_availabilities", settings.max_num_lanes,
                   settings.max_points_per_lane};

  Fields::Group crosswalks = fields.add_group();
  LineKeys corners{crosswalks, "crosswalks", "crosswalks_availabilities", settings.max_num_crosswalks,
                   settings.max_points_per_crosswalk};

  Fields::Group measured = fields.add_group(Presence::on_request, {.velocities = true});
  Key<float> past_velocities =
      measured.add<float>("all_other_agents_history_measured_velocities", input, {agents, past, 2});
  Key<float> future_velocities =
      measured.add<float>("all_other_agents_future_measured_velocities", target, {agents, future, 2});

  Fields::Group attributes = fields.add_group();
  std::vector<AttributeField> track_attributes, past_attributes, future_attributes;
};

// Each function writes only those of its groups that the record has.
void write_other_agents(const View& view, const Keys& keys, const Record& record);
void write_map(const View& view, const Keys& keys, const Record& record);

/// Puts each pose's x, y and yaw side by side.
inline void write_polyline(const float* positions, const float* yaws, std::size_t poses, float* polyline) {
  for (std::size_t i = 0; i < poses; ++i) {
    polyline[3 * i] = positions[2 * i];
    polyline[3 * i + 1] = positions[2 * i + 1];
    polyline[3 * i + 2] = yaws[i];
  }
}

}  // namespace rasterfeed::vectors
