#include "common/config/vector_checks.h"

#include <algorithm>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/config.h"
#include "common/config/object_types.h"

namespace rasterfeed {
namespace {

// Streams are told apart by a hash of their config's bytes, which padding would make differ.
static_assert(sizeof(VectorConfig) == 6 * sizeof(int) + sizeof(std::int64_t) + 2 * sizeof(double));

void check_vectors(const VectorConfig& vectors, std::string_view name) {
  require_within(name, "model_params.history_num_frames_ego", vectors.history_num_frames_ego, 0,
                 limits::history_frames);
  require_within(name, "model_params.history_num_frames_agents", vectors.history_num_frames_agents, 0,
                 limits::history_frames);
  const auto within = [name](std::string_view key, double value, double low, double high) {
    require_within(name, fmt::format("data_generation_params.{}", key), value, low, high);
  };
  within("other_agents_num", static_cast<double>(vectors.other_agents_num), 0, limits::vector_elements);
  within("max_agents_distance", vectors.max_agents_distance, 0, limits::vector_metres);
  within("lane_params.max_num_lanes", vectors.max_num_lanes, 0, limits::vector_elements);
  within("lane_params.max_points_per_lane", vectors.max_points_per_lane, 2, limits::vector_points);
  within("lane_params.max_num_crosswalks", vectors.max_num_crosswalks, 0, limits::vector_elements);
  within("lane_params.max_points_per_crosswalk", vectors.max_points_per_crosswalk, 0, limits::vector_points);
  within("lane_params.max_retrieval_distance_m", vectors.max_retrieval_distance_m, 0, limits::vector_metres);
}

void check_mtr(const Config& config, std::string_view name) {
  const MtrConfig& mtr = config.mtr;
  const auto within = [name](std::string_view key, double value, double low, double high) {
    require_within(name, fmt::format("DATA_CONFIG.{}", key), value, low, high);
  };
  within("HISTORY_NUM_FRAMES", config.history_num_frames, 1, limits::history_frames);
  within("FUTURE_NUM_FRAMES", config.future_num_frames, 0, limits::future_frames);
  within("STEP_TIME", config.step_time, 1e-6, 1e6);
  within("POINT_SAMPLED_INTERVAL", mtr.point_sampled_interval, 1, limits::step_size);
  within("NUM_POINTS_EACH_POLYLINE", mtr.num_points_each_polyline, 1, limits::vector_points);
  within("VECTOR_BREAK_DIST_THRESH", mtr.vector_break_dist_thresh, 0, limits::vector_metres);
  within("NUM_OF_SRC_POLYLINES", mtr.num_of_src_polylines, 1, limits::vector_elements);
  for (const double offset : mtr.center_offset_of_map) {
    within("CENTER_OFFSET_OF_MAP", offset, -limits::vector_metres, limits::vector_metres);
  }
  within("SAMPLE_INTERVAL", mtr.sample_interval, 1, 1e9);
  within("MAX_OBJECTS", mtr.max_objects, 0, limits::vector_elements);
  within("DRIVEWAY_TYPE", mtr.driveway_type, 0, 1000);
  for (const ObjectType type : mtr.object_type) {
    within("OBJECT_TYPE", static_cast<int>(type), 0, object_type_names.size() - 1);
  }
}

void check_attributes(const std::vector<AttributeKey>& attributes, std::string_view name) {
  require_within(name, "the number of sample_params.attributes", attributes.size(), 0, limits::attribute_keys);
  for (const AttributeKey& attribute : attributes) {
    // A key is also the name of an exported file.
    const auto is_plain = [](unsigned char letter) { return letter >= ' ' && letter != '/' && letter != 0x7f; };
    if (attribute.name.empty() || attribute.name.size() > 100 || !std::ranges::all_of(attribute.name, is_plain)) {
      fail_input("{}: sample_params.attributes has '{}'; give a name of 1 to 100 bytes, without a slash", name,
                 attribute.name.substr(0, 60));
    }
    constexpr std::array types = {DType::boolean, DType::int32, DType::int64, DType::float32, DType::float64};
    if (std::ranges::count(types, attribute.dtype) == 0) {
      fail_input("{}: the attribute {} must be bool, int32, int64, float32 or float64", name, attribute.name);
    }
    require_within(name, "an attribute's owner", static_cast<int>(attribute.owner), 0, 2);
  }
}

}  // namespace

void check_vector_settings(const Config& config, std::string_view name) {
  require_within(name, "sample_params.inputs", static_cast<int>(config.inputs), 0, static_cast<int>(Inputs::mtr));
  if (has_vectors(config)) check_vectors(config.vectors, name);
  if (config.inputs == Inputs::mtr) check_mtr(config, name);
  check_attributes(config.attributes, name);
}

}  // namespace rasterfeed
