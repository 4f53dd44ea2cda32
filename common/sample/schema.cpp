#include "common/sample/schema.h"

#include <algorithm>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/config.h"

namespace rasterfeed {
namespace {

std::int64_t length_of(int given, const Config& config) {
  const int history = history_steps(config);
  switch (given) {
    case length::future_steps: return config.future_num_frames;
    case length::history_steps: return history;
    case length::history_poses: return history + 1;
    case length::all_poses: return history + 1 + config.future_num_frames;
    case length::other_agents: return config.vectors.other_agents_num;
    case length::lanes: return config.vectors.max_num_lanes;
    case length::lane_boundaries: return 2 * config.vectors.max_num_lanes;
    case length::lane_points: return config.vectors.max_points_per_lane;
    case length::crosswalks: return config.vectors.max_num_crosswalks;
    case length::crosswalk_points: return config.vectors.max_points_per_crosswalk;
    case length::objects: return mtr_objects(config);
    case length::object_features: return mtr_features(config);
    case length::polylines: return config.mtr.num_of_src_polylines;
    case length::polyline_points: return config.mtr.num_points_each_polyline;
    default: return given;
  }
}

Parts parts_of(const Config& config) {
  using enum Part;
  Parts parts = bit_of(subject) | bit_of(measured_velocities);
  if (has_raster(config)) parts |= bit_of(raster);
  if (std::ranges::any_of(config.layers, shows_future)) parts |= bit_of(future_layers);
  if (has_vectors(config)) {
    parts |= bit_of(vector_subject) | bit_of(other_agents) | bit_of(other_futures) | bit_of(lanes) |
             bit_of(crosswalks) | bit_of(others_measured_velocities);
  }
  if (config.inputs == Inputs::mtr) {
    parts |= bit_of(mtr_centre) | bit_of(Part::mtr_objects) | bit_of(mtr_futures);
    if (!config.mtr.without_hdmap) parts |= bit_of(mtr_map);
  }
  if (!config.attributes.empty()) parts |= bit_of(attributes);
  return parts;
}

/// With one config, a key is given always, on request, in a join or never.
Given given_with(const KeyRow& row, const Config& config) {
  const bool is_lacking = (parts_of(config) & bit_of(row.part)) == 0 ||
                          (row.given == Given::without_vectors && has_vectors(config)) ||
                          (row.given == Given::with_history && history_steps(config) == 0) ||
                          (row.name == "image" && image_shape(config).channels == 0);
  if (is_lacking) return Given::never;
  if (row.given == Given::in_a_join) return row.given;
  if (config.inputs == Inputs::mtr && row.part == Part::subject) {
    // Beside its own keys, MTR gets those that scoring a prediction needs.
    constexpr std::array<std::string_view, 4> needed = {"scene_index", "frame_index", "track_id", "world_from_agent"};
    return std::ranges::count(needed, row.name) > 0 ? Given::always : Given::on_request;
  }
  const bool goes_with_raster = row.given == Given::with_raster || row.given == Given::with_history;
  return row.given == Given::on_request || (goes_with_raster && !has_raster(config)) ? Given::on_request
                                                                                     : Given::always;
}

Field field_of(const KeyRow& row, const Config& config) {
  Field field{std::string(row.name),   row.role,   row.dtype,  {}, row.part,
              given_with(row, config), row.origin, row.is_text};
  if ((parts_of(config) & bit_of(row.part)) == 0) return field;
  for (const int given : row.shape) {
    if (given != 0) field.shape.push_back(length_of(given, config));
  }
  if (row.origin == Origin::picture) {
    const auto [channels, height, width] = image_shape(config);
    field.shape = {row.part == Part::future_layers ? picture_shape(config).channels - channels : channels, height,
                   width};
  }
  return field;
}

void add_attributes(const Config& config, SampleSchema& schema) {
  using enum AttributeKey::Owner;
  struct Key {
    AttributeKey::Owner owner;
    AttributeOf of;
    std::string_view prefix;
    std::array<int, 3> shape = {};
  };
  constexpr auto keys = std::to_array<Key>({
      {scene, AttributeOf::scene, "scene_"},
      {track, AttributeOf::subject, "track_"},
      {track, AttributeOf::others, "all_other_agents_", {length::other_agents}},
      {state, AttributeOf::history, "history_", {length::history_poses}},
      {state, AttributeOf::future, "target_", {length::future_steps}},
      {state, AttributeOf::others_history, "all_other_agents_history_", {length::other_agents, length::history_poses}},
      {state, AttributeOf::others_future, "all_other_agents_future_", {length::other_agents, length::future_steps}},
  });
  for (std::size_t number = 0; number < config.attributes.size(); ++number) {
    const AttributeKey& attribute = config.attributes[number];
    for (const Key& key : keys) {
      if (key.owner != attribute.owner || (key.of >= AttributeOf::others && !has_vectors(config))) continue;
      const std::string name = std::string(key.prefix) + attribute.name;
      const auto is_taken = [&name](const Field& field) { return field.key == name && field.given != Given::never; };
      if (std::ranges::any_of(schema.fields, is_taken)) {
        fail_input("the attribute {} would give the key {}, which samples have already; store it under another name",
                   attribute.name, name);
      }
      const Role role =
          key.of == AttributeOf::future || key.of == AttributeOf::others_future ? Role::target : Role::input;
      schema.attribute_fields.push_back({number, key.of, schema.fields.size()});
      schema.fields.push_back(field_of({name, role, attribute.dtype, key.shape, Part::attributes}, config));
    }
  }
}

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

ImageShape picture_shape(const Config& config, Parts wanted) {
  return (wanted & bit_of(Part::future_layers)) != 0 ? picture_shape(config) : image_shape(config);
}

SampleSchema::SampleSchema(const Config& config, Parts wanted)
    : picture(picture_shape(config, wanted)),
      layers(image_layers(config)),
      parts((wanted | bit_of(Part::subject) | bit_of(Part::raster)) & parts_of(config)) {
  for (const KeyRow& row : key_table) fields.push_back(field_of(row, config));
  add_attributes(config, *this);
  for (Field& field : fields) {
    field.bytes = (parts & bit_of(field.part)) != 0 ? size_of(field.dtype) : 0;
    for (const std::int64_t length : field.shape) field.bytes *= length;
    if (field.origin != Origin::record) continue;
    field.offset = rounded_up(record_bytes, sizeof(double));
    record_bytes = field.offset + field.bytes;
  }
  record_bytes = rounded_up(record_bytes, 64);
  if (record_bytes > limits::record_bytes) {
    const Field& largest = *std::ranges::max_element(
        fields, {}, [](const Field& field) { return field.origin == Origin::record ? field.bytes : 0; });
    fail_input("a sample's keys would take {} MiB, and the limit is {}; lower the config's sizes for {}",
               record_bytes >> 20, limits::record_bytes >> 20, largest.key);
  }
}

std::vector<Field> SampleSchema::fields_of(bool ego) const {
  std::vector<Field> own;
  for (std::size_t row = 0; row < fields.size(); ++row) {
    const bool is_for_others =
        row < key_table.size() && key_table[row].given == (ego ? Given::for_agents : Given::for_ego);
    if (fields[row].given != Given::never && !is_for_others) own.push_back(fields[row]);
  }
  return own;
}

}  // namespace rasterfeed
