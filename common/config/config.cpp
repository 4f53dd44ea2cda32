#include "common/config/config.h"

#include <algorithm>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/config/paints.h"

namespace rasterfeed {

namespace {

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

void require_within(std::string_view name, std::string_view key, double value, double low, double high) {
  if (!(value >= low && value <= high)) {
    fail_input("{}: {} is {}; write a value from {} to {}", name, key, value, low, high);
  }
}

void check_config(const Config& config, std::string_view name) {
  const auto within = [name](std::string_view key, double value, double low, double high) {
    require_within(name, key, value, low, high);
  };
  check_attributes(config.attributes, name);
  within("model_params.history_num_frames", config.history_num_frames, 0, limits::history_frames);
  within("key_history.steps", config.key_history.steps, -1, limits::history_frames);
  within("key_history.subject_steps", subject_history_steps(config), 0, std::max(history_steps(config), 0));
  within("max_agents", config.max_agents, 0, limits::vector_elements);
  within("model_params.future_num_frames", config.future_num_frames, 0, limits::future_frames);
  within("model_params.history_step_size", config.history_step_size, 1, limits::step_size);
  within("model_params.future_step_size", config.future_step_size, 1, limits::step_size);
  within("model_params.step_time", config.step_time, 1e-6, 1e6);
  for (const int axis : {0, 1}) {
    within("raster_params.raster_size", config.raster_size[axis], 1, limits::raster_side);
    within("raster_params.ego_center", config.ego_center[axis], -limits::ego_center, limits::ego_center);
  }
  within("raster_params.pixel_size", config.pixel_size, limits::min_pixel_size, limits::max_pixel_size);
  within("raster_params.filter_agents_threshold", config.filter_agents_threshold, 0, 1);
  within("raster_params.map_type", static_cast<int>(config.map_type), 0, map_type_names.size() - 1);
  within("the length of raster_params.history_box_frames", config.history_box_frames.size(), 0, limits::channels);
  within("the length of raster_params.box_classes", config.box_classes.size(), 0, limits::channels);
  for (const int step : config.history_box_frames) {
    if (step < 0 || step > config.history_num_frames) {
      fail_input("{}: raster_params.history_box_frames has {}; write steps from 0 to history_num_frames, which is {}",
                 name, step, config.history_num_frames);
    }
  }
  for (const auto& group : config.box_classes) {
    if (group.empty()) fail_input("{}: raster_params.box_classes has an empty group; name a class in it", name);
    for (const AgentClass member : group) {
      within("a class of raster_params.box_classes", static_cast<int>(member), 0, agent_class_names.size() - 1);
    }
  }
  if (!config.layers.empty() && !draws_map(config)) {
    fail_input(
        "{}: raster_params.layers takes the place of the semantic map, which this map_type lacks; write py_semantic",
        name);
  }
  resolve_layers(config, name);
  const ImageShape shape = picture_shape(config);
  if (shape.channels > limits::channels || shape.values() > limits::image_bytes) {
    fail_input(
        "{}: the image would be {} x {} x {}, and the limits are {} channels and {} values; lower "
        "raster_params.raster_size or model_params.history_num_frames",
        name, shape.channels, shape.height, shape.width, limits::channels, limits::image_bytes);
  }
}

}  // namespace rasterfeed
