#include "common/config/vector_reader.h"

#include <algorithm>

#include "common/base/fail.h"
#include "common/config/config.h"
#include "common/config/object_types.h"

namespace rasterfeed {
namespace {

Inputs read_inputs(const YamlValue& value) {
  constexpr std::array<std::string_view, 3> names = {"raster", "vectors", "mtr"};
  std::array<bool, names.size()> named{};
  for (const YamlValue& name : value.is_list() ? value.list() : std::vector{value}) {
    named[position_among(name, names)] = true;
  }
  const auto [raster, vectors, mtr] = named;
  if (mtr && (raster || vectors)) value.refuse("mtr alone, or raster, vectors or both of those");
  if (raster && vectors) return Inputs::raster_and_vectors;
  if (mtr) return Inputs::mtr;
  return raster ? Inputs::raster : Inputs::vectors;
}

/// A config that can give a raster gives only that, as it does in l5kit's EgoDataset.
Inputs implied_inputs(const YamlEntries& sections, const std::string& file) {
  const YAML::Node* raster = lookup(sections, "raster_params");
  if (raster == nullptr) return lookup(sections, "DATA_CONFIG") != nullptr ? Inputs::mtr : Inputs::raster;
  const YamlEntries keys = entries_of(*raster, file);
  const bool draws = lookup(keys, "raster_size") != nullptr || lookup(keys, "map_type") != nullptr;
  return !draws && lookup(sections, "data_generation_params") != nullptr ? Inputs::vectors : Inputs::raster;
}

std::vector<AttributeKey> read_attributes(const YamlValue& value) {
  constexpr std::array<std::string_view, 3> owners = {"scene", "track", "state"};
  constexpr std::array<std::string_view, 5> type_names = {"bool", "int32", "int64", "float32", "float64"};
  constexpr std::array types = {DType::boolean, DType::int32, DType::int64, DType::float32, DType::float64};
  if (!value.is_mapping()) value.refuse("a mapping, such as {track: {difficulty: int64}}");
  std::vector<AttributeKey> attributes;
  for (const auto& [owner_name, names] : value.mapping()) {
    const auto owner = static_cast<AttributeKey::Owner>(position_among(owner_name, owners));
    if (!names.is_mapping()) names.refuse("a mapping of names to dtypes, such as {difficulty: int64}");
    for (const auto& [name, type] : names.mapping()) {
      attributes.push_back({name.text(), owner, types[position_among(type, type_names)]});
    }
  }
  return attributes;
}

std::vector<ObjectType> read_object_types(const YamlValue& value) {
  std::vector<ObjectType> types;
  for (const YamlValue& name : value.is_list() ? value.list() : std::vector{value}) {
    types.push_back(static_cast<ObjectType>(position_among(name, object_type_names)));
  }
  return types;
}

void read_object_filters(YamlSection& data, MtrConfig& mtr) {
  if (const auto types = data.find("OBJECT_TYPE")) mtr.object_type = read_object_types(*types);
  const auto filters = data.find("INFO_FILTER_DICT");
  if (!filters) return;
  YamlSection filter(*filters);
  const auto types = filter.find("filter_info_by_object_type");
  mtr.filter_info_by_object_type = types ? read_object_types(*types) : std::vector<ObjectType>();
  filter.refuse_others();
}

}  // namespace

void read_sample_params(const YAML::Node& root, const std::string& file, Config& config) {
  const YamlEntries sections = entries_of(root, file);
  config.inputs = implied_inputs(sections, file);
  if (lookup(sections, "sample_params") == nullptr) return;
  // The name is common enough that a config may have such a section of its own, with other keys.
  if (!lookup(sections, "sample_params")->IsMap()) return;
  YamlSection sample(root, file, "sample_params");
  if (const auto inputs = sample.find("inputs")) config.inputs = read_inputs(*inputs);
  if (const auto attributes = sample.find("attributes")) config.attributes = read_attributes(*attributes);
  sample.refuse_near_misses({});
}

VectorConfig read_vector_config(const YAML::Node& root, const std::string& file, YamlSection& model) {
  if (lookup(entries_of(root, file), "data_generation_params") == nullptr) {
    fail_input("{}: the section data_generation_params is missing, and vectors need it; docs/vectors.md shows one",
               file);
  }
  YamlSection data(root, file, "data_generation_params");
  YamlSection lanes(data.require("lane_params", "{max_num_lanes: 30, ...}"));
  return {.history_num_frames_ego = model.require("history_num_frames_ego", "1").integer(),
          .history_num_frames_agents = model.require("history_num_frames_agents", "3").integer(),
          .other_agents_num = data.require("other_agents_num", "30").integer(),
          .max_num_lanes = lanes.require("max_num_lanes", "30").integer(),
          .max_points_per_lane = lanes.require("max_points_per_lane", "20").integer(),
          .max_num_crosswalks = lanes.require("max_num_crosswalks", "20").integer(),
          .max_points_per_crosswalk = lanes.require("max_points_per_crosswalk", "20").integer(),
          .max_agents_distance = data.require("max_agents_distance", "35").number(),
          .max_retrieval_distance_m = lanes.require("max_retrieval_distance_m", "35").number()};
}

void read_mtr_config(const YAML::Node& root, const std::string& file, Config& config) {
  YamlSection data(root, file, "DATA_CONFIG");
  MtrConfig& mtr = config.mtr;
  config.history_num_frames = 10;
  config.future_num_frames = 80;
  const auto read_integer = [&data](const char* key, int& setting) {
    if (const auto value = data.find(key)) setting = value->integer();
  };
  read_integer("POINT_SAMPLED_INTERVAL", mtr.point_sampled_interval);
  read_integer("NUM_POINTS_EACH_POLYLINE", mtr.num_points_each_polyline);
  read_integer("NUM_OF_SRC_POLYLINES", mtr.num_of_src_polylines);
  read_integer("MAX_OBJECTS", mtr.max_objects);
  read_integer("DRIVEWAY_TYPE", mtr.driveway_type);
  read_integer("HISTORY_NUM_FRAMES", config.history_num_frames);
  read_integer("FUTURE_NUM_FRAMES", config.future_num_frames);
  if (const auto time = data.find("STEP_TIME")) config.step_time = time->number();
  if (const auto gap = data.find("VECTOR_BREAK_DIST_THRESH")) mtr.vector_break_dist_thresh = gap->number();
  if (const auto offset = data.find("CENTER_OFFSET_OF_MAP")) {
    mtr.center_offset_of_map = {offset->pair()[0].number(), offset->pair()[1].number()};
  }
  if (const auto without = data.find("WITHOUT_HDMAP")) mtr.without_hdmap = without->boolean();
  if (const auto fix = data.find("FIX_PEDESTRIAN_FLAG")) mtr.fix_pedestrian_flag = fix->boolean();
  if (const auto interval = data.find("SAMPLE_INTERVAL")) {
    mtr.sample_interval = (interval->is_mapping() ? YamlSection(*interval).require("train", "1") : *interval).integer();
  }
  read_object_filters(data, mtr);
  data.refuse_near_misses({});
}

}  // namespace rasterfeed
