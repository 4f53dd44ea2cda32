#include "formats/scene/keys.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace rasterfeed::scene {
namespace {

RowAxis::Shape padded_to(int count) { return count > 0 ? RowAxis::Shape{count} : RowAxis::Shape{}; }

Presence usual_presence(const Settings& settings) {
  return settings.has_usual_keys ? Presence::by_default : Presence::on_request;
}

GroupReads reads_of_agents(const Settings& settings) {
  return {.velocities = true, .order_of_tracks = settings.agent_order == Order::source};
}

void add_extra_keys(const std::vector<std::string>& names, Fields& fields) {
  std::vector<std::string_view> on_request;
  for (const Field& field : fields.all()) {
    if (field.presence == Presence::on_request && field.origin != Origin::axis) on_request.push_back(field.key);
  }
  for (const std::string& name : names) {
    bool is_known = false;
    for (std::size_t field = 0; field < fields.all().size(); ++field) {
      if (fields.all()[field].key != name || fields.all()[field].presence == Presence::never) continue;
      fields.make_default(Key<std::byte>{field});
      is_known = true;
    }
    if (!is_known)
      fail_input("scene.extra_keys has '{}'; choose from {}", name.substr(0, 60), fmt::join(on_request, ", "));
  }
}

}  // namespace

Keys::Keys(Settings given, const FormatContext& context)
    : settings(std::move(given)),
      common(context.common),
      agents(context.fields.add_group(usual_presence(settings), reads_of_agents(settings))),
      futures(context.fields.add_group(usual_presence(settings))),
      heights(context.fields.add_group(Presence::on_request, {.heights = true})),
      step_sizes(context.fields.add_group(Presence::on_request)),
      velocity_flags(context.fields.add_group(Presence::on_request, reads_of_agents(settings))),
      attributes(context.fields.add_group(usual_presence(settings))),
      map(context.fields.add_group(usual_presence(settings), {.heights = settings.frame != Frame::world})),
      lights(context.fields.add_group(usual_presence(settings))),
      links(context.fields.add_group(usual_presence(settings))),
      route(context.fields.add_group(usual_presence(settings))),
      origins(context.fields.add_group(Presence::on_request)),
      track_names(context.fields.add_group(Presence::on_request)),
      track_labels(context.fields.add_group(Presence::on_request)),
      stop_signs(context.fields.add_group(Presence::on_request)) {
  Fields& fields = context.fields;
  if (context.config.formats.size() == 1) common.withdraw_subject_paths(fields);
  common.add_identity_defaults(fields);
  fields.make_default(common.timestamp, common.centroid, common.yaw);
  add_agents(context.config);
  add_labels();
  if (settings.has_map()) add_map();
  if (settings.route_points > 0) add_route();
  add_extra_keys(settings.extra_keys, fields);
}

CoordinateKey Keys::add_coordinates(const RowAxis& axis, Fields::Group& group, std::string key, Role role,
                                    RowAxis::Shape shape) const {
  return {axis.add(group, std::move(key), role, coordinate_type(), std::move(shape), {.is_for_device = true})};
}

void Keys::add_agents(const Config& config) {
  using enum Role;
  agent_axis = RowAxis(agents, "agent", padded_to(settings.agent_count), limits::vector_elements);
  track_ids = agent_axis.add<std::int64_t>(agents, "track_ids", identity);
  roles = agent_axis.add<std::int64_t>(agents, "roles", identity);
  is_target = agent_axis.add<bool>(agents, "is_target", target);
  is_ego = agent_axis.add<bool>(agents, "is_ego", input);
  agent_valid = agent_axis.add<bool>(agents, "agent_valid", input);
  classes = agent_axis.add<std::int64_t>(agents, "classes", input);
  sizes = agent_axis.add<float>(agents, "sizes", input, {3});
  for (const AttributeKey& attribute : config.attributes) {
    if (attribute.owner != AttributeKey::Owner::track) continue;
    const std::string key = "agent_" + attribute.name;
    track_attributes.push_back(
        {attribute, agent_axis.add(attributes, key, input, attribute.dtype, {}, {.attribute = attribute.name})});
  }
  past = add_path(config, agents, "past_", input, settings.past_steps() + 1);
  future = add_path(config, futures, "future_", target, settings.future_steps());
}

PathKeys Keys::add_path(const Config& config, Fields::Group& group, const std::string& prefix, Role role, int steps) {
  PathKeys path{.steps = steps};
  path.positions = add_coordinates(agent_axis, group, prefix + "positions", role, {steps, 2});
  path.yaws = agent_axis.add<float>(group, prefix + "yaws", role, {steps});
  path.velocities = agent_axis.add<float>(group, prefix + "velocities", role, {steps, 2});
  path.valid = agent_axis.add<bool>(group, prefix + "valid", role, {steps});
  path.times = group.add<float>(prefix + "times", role, {steps});
  path.z = add_coordinates(agent_axis, heights, prefix + "z", role, {steps});
  path.sizes = agent_axis.add<float>(step_sizes, prefix + "sizes", role, {steps, 3});
  path.has_velocity = agent_axis.add<bool>(velocity_flags, prefix + "has_velocity", role, {steps});
  for (const AttributeKey& attribute : config.attributes) {
    if (attribute.owner != AttributeKey::Owner::state) continue;
    const std::string key = prefix + attribute.name;
    path.attributes.push_back(
        {attribute, agent_axis.add(attributes, key, role, attribute.dtype, {steps}, {.attribute = attribute.name})});
  }
  return path;
}

void Keys::add_labels() {
  using enum Role;
  constexpr auto name_bytes = static_cast<std::int64_t>(limits::name_bytes);
  scenario_id = origins.add<std::uint8_t>("scenario_id", identity, {name_bytes}, {.is_text = true});
  host = origins.add<std::uint8_t>("host", identity, {static_cast<std::int64_t>(host_id_bytes)}, {.is_text = true});
  dataset_name = origins.add<std::uint8_t>("dataset_name", identity, {word_bytes}, {.is_text = true});
  map_origin = origins.add<double>("map_origin", identity, {3});
  names = agent_axis.add<std::uint8_t>(track_names, "track_names", identity, {name_bytes}, {.is_text = true});
  types = agent_axis.add<std::uint8_t>(track_labels, "track_types", input, {word_bytes}, {.is_text = true});
  categories = agent_axis.add<std::int64_t>(track_labels, "categories", identity);
  of_interest = agent_axis.add<bool>(track_labels, "of_interest", identity);
  track_summaries = agent_axis.add<double>(track_labels, "track_summaries", target, {2});
}

void Keys::add_map() {
  using enum Role;
  polyline_axis = RowAxis(map, "polyline", padded_to(settings.polyline_count), limits::map_elements);
  origin_z = map.add<double>("origin_z", identity);
  if (settings.points > 0) {
    map_points = add_coordinates(polyline_axis, map, "map_points", input, {settings.points, 2});
    map_z = add_coordinates(polyline_axis, map, "map_z", input, {settings.points});
    map_valid = polyline_axis.add<bool>(map, "map_valid", input, {settings.points});
  } else {
    point_axis = RowAxis(map, "point", {}, limits::points_a_map);
    const KeyOptions whole{.is_written_whole = true, .is_for_device = true};
    map_points = {point_axis.add(map, "map_points", input, coordinate_type(), {2}, whole)};
    map_z = {point_axis.add(map, "map_z", input, coordinate_type(), {}, whole)};
    map_point_counts = polyline_axis.add<std::int64_t>(map, "map_point_counts", input);
  }
  map_has_z = polyline_axis.add<bool>(map, "map_has_z", input);
  map_kinds = polyline_axis.add<std::int64_t>(map, "map_kinds", input);
  map_types = polyline_axis.add<std::int64_t>(map, "map_types", input);
  map_parts = polyline_axis.add<std::int64_t>(map, "map_parts", input);
  map_features = polyline_axis.add<std::int64_t>(map, "map_features", identity);
  map_speed_limits = polyline_axis.add<float>(map, "map_speed_limits", input);
  map_in_junction = polyline_axis.add<bool>(map, "map_in_junction", input);
  map_has_stop_sign = polyline_axis.add<bool>(stop_signs, "map_has_stop_sign", input);
  map_lights = polyline_axis.add<std::uint8_t>(lights, "map_lights", input, {past.steps});
  if (!settings.has_links) return;
  link_axis = RowAxis(links, "link", padded_to(settings.link_count), limits::points_a_map);
  map_links = link_axis.add<std::int64_t>(
      links, "map_links", input, {2},
      {.indexes = polyline_axis.ragged(), .is_written_whole = true, .is_ragged_last = true});
  map_link_kinds = link_axis.add<std::int64_t>(links, "map_link_kinds", input);
}

void Keys::add_route() {
  const RowAxis points(route, "route", {settings.route_points}, 0);
  route_points = add_coordinates(points, route, "route_points", Role::goal, {2});
  route_valid = route.add<bool>("route_valid", Role::goal, {settings.route_points});
  if (settings.has_map()) map_on_route = polyline_axis.add<bool>(route, "map_on_route", Role::goal);
}

}  // namespace rasterfeed::scene
