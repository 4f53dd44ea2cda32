#include "common/config/vector_reader.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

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
Inputs implied_inputs(const YamlNode& root) {
  const YamlNode* raster = root.find("raster_params");
  if (raster != nullptr && (raster->find("raster_size") != nullptr || raster->find("map_type") != nullptr)) {
    return Inputs::raster;
  }
  if (raster != nullptr && root.find("data_generation_params") != nullptr) return Inputs::vectors;
  return root.find("DATA_CONFIG") != nullptr ? Inputs::mtr : Inputs::raster;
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
  std::ranges::stable_sort(attributes, {}, &AttributeKey::owner);
  return attributes;
}

std::vector<ObjectType> read_object_types(const YamlValue& value) {
  std::vector<ObjectType> types;
  for (const YamlValue& name : value.is_list() ? value.list() : std::vector{value}) {
    types.push_back(static_cast<ObjectType>(position_among(name, object_type_names)));
  }
  return types;
}

void read_object_filters(const YamlSection& data, MtrConfig& mtr) {
  if (const auto types = data.find("OBJECT_TYPE")) mtr.object_type = read_object_types(*types);
  const auto filters = data.find("INFO_FILTER_DICT");
  if (!filters) return;
  const auto types = YamlSection(*filters).find("filter_info_by_object_type");
  mtr.filter_info_by_object_type = types ? read_object_types(*types) : std::vector<ObjectType>();
  if (filters->size() == 0) return;
  for (const auto& [name, value] : filters->mapping()) {
    if (name.text() != "filter_info_by_object_type") value.refuse_key("filter_info_by_object_type");
  }
}

}  // namespace

void read_sample_params(const YamlNode& root, const std::string& file, Config& config) {
  config.inputs = implied_inputs(root);
  const YamlSection sample(root, file, "sample_params", true);
  if (const auto inputs = sample.find("inputs")) config.inputs = read_inputs(*inputs);
  if (const auto attributes = sample.find("attributes")) config.attributes = read_attributes(*attributes);
}

VectorConfig read_vector_config(const YamlNode& root, const std::string& file, const YamlSection& model) {
  if (root.find("data_generation_params") == nullptr) {
    fail_input("{}: the section data_generation_params is missing, and vectors need it; docs/vectors.md shows one",
               file);
  }
  const YamlSection data(root, file, "data_generation_params");
  const YamlSection lanes(data.require("lane_params", "{max_num_lanes: 30, ...}"));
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

void read_mtr_config(const YamlNode& root, const std::string& file, const YamlSection& model, Config& config) {
  const YamlSection data(root, file, "DATA_CONFIG", true);
  for (const auto& [in_model, in_data] :
       {std::pair("history_num_frames", "HISTORY_NUM_FRAMES"), std::pair("future_num_frames", "FUTURE_NUM_FRAMES"),
        std::pair("step_time", "STEP_TIME")}) {
    const auto first = model.find(in_model);
    const auto second = data.find(in_data);
    if (first && second && first->number() != second->number()) {
      first->refuse(fmt::format("the value of DATA_CONFIG.{}, which is {}, or delete one", in_data, second->number()));
    }
  }
  if (config.history_num_frames < 1) model.require("history_num_frames", "10").refuse("at least 1 for MTR's samples");
  MtrConfig& mtr = config.mtr;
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
}

}  // namespace rasterfeed
