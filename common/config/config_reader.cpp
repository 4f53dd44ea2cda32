#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/fail.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/config/config.h"
#include "common/config/layer_reader.h"
#include "common/config/misplaced_keys.h"
#include "common/config/vector_reader.h"
#include "common/config/yaml_section.h"
#include "common/os/files.h"

namespace rasterfeed {
namespace {

std::vector<AgentClass> read_class_group(const YamlValue& group) {
  std::vector<AgentClass> members;
  for (const YamlValue& name : group.is_list() ? group.list() : std::vector{group}) {
    members.push_back(static_cast<AgentClass>(position_among(name, agent_class_names)));
  }
  return members;
}

/// A key that l5kit's samples require. MTR's have a default for it.
std::optional<YamlValue> required_by_l5kit(const YamlSection& section, const std::string& key, std::string_view example,
                                           const Config& config) {
  return config.inputs == Inputs::mtr ? section.find(key) : section.require(key, example);
}

/// `assumed` gets a phrase for each key that configs older than l5kit 1.2 lack.
void read_model(const YamlSection& model, Config& config, std::vector<std::string>& assumed) {
  if (config.inputs == Inputs::vectors) {
    config.history_num_frames = history_steps(config);
  } else if (const auto steps = required_by_l5kit(model, "history_num_frames", "10", config)) {
    config.history_num_frames = steps->integer();
  }
  const auto future = required_by_l5kit(model, "future_num_frames", "50", config);
  config.future_num_frames = future ? future->integer() : 80;
  if (const auto step = model.find("history_step_size")) config.history_step_size = step->integer();
  if (const auto step = model.find("future_step_size")) config.future_step_size = step->integer();
  // No l5kit ever read history_delta_time, so old configs hold any value there. It must not stand in for this key.
  if (const auto time = model.find("step_time")) config.step_time = time->number();
  if (const auto shown = model.find("render_ego_history")) {
    config.render_ego_history = shown->boolean();
  } else if (has_raster(config)) {
    assumed.emplace_back("render_ego_history: true");
  }
}

void read_picture(const YamlSection& raster, Config& config, std::vector<std::string>& assumed) {
  const auto size = raster.require("raster_size", "[224, 224]").pair();
  config.raster_size = {size[0].integer(), size[1].integer()};
  const auto pixel = raster.require("pixel_size", "[0.5, 0.5]").pair();
  config.pixel_size = pixel[0].number();
  if (pixel[1].number() != config.pixel_size) pixel[1].refuse("the same size for both axes: pixels are square");
  const auto centre = raster.require("ego_center", "[0.25, 0.5]").pair();
  config.ego_center = {centre[0].number(), centre[1].number()};
  config.map_type = static_cast<MapType>(position_among(raster.require("map_type", "py_semantic"), map_type_names));
  if (const auto flipped = raster.find("set_origin_to_bottom")) {
    config.set_origin_to_bottom = flipped->boolean();
  } else {
    config.set_origin_to_bottom = false;
    assumed.emplace_back("set_origin_to_bottom: false");
  }
  if (const auto steps = raster.find("history_box_frames")) {
    for (const YamlValue& step : steps->list()) config.history_box_frames.push_back(step.integer());
  }
  if (const auto groups = raster.find("box_classes")) {
    for (const YamlValue& group : groups->list()) config.box_classes.push_back(read_class_group(group));
  }
  if (const auto layers = raster.find("layers")) {
    for (const YamlValue& layer : layers->list()) config.layers.push_back(read_layer(layer));
  }
}

void read_raster(const YamlSection& raster, Config& config, std::vector<std::string>& assumed) {
  if (has_raster(config)) read_picture(raster, config, assumed);
  if (const auto threshold = required_by_l5kit(raster, "filter_agents_threshold", "0.5", config)) {
    config.filter_agents_threshold = threshold->number();
  }

  const auto map_key = raster.find("semantic_map_key");
  const auto meta_key = raster.find("dataset_meta_key");
  if (map_key && needs_map(config)) config.semantic_map_key = map_key->text();
  const auto photo_key = raster.find("satellite_map_key");
  if (photo_key && draws_photo(config)) config.satellite_map_key = photo_key->text();
  if (meta_key && (needs_map(config) || draws_photo(config))) config.dataset_meta_key = meta_key->text();
  if (const auto off = raster.find("disable_traffic_light_faces")) config.disable_traffic_light_faces = off->boolean();
}

}  // namespace

Config parse_config(std::string_view text, std::string_view name) {
  const YamlNode root = parse_yaml(text, name);
  Config config;
  std::vector<std::string> assumed;
  const std::string file(name);
  read_sample_params(root, file, config);
  refuse_misplaced_keys(root, name, config);
  const bool is_mtr = config.inputs == Inputs::mtr;
  const YamlSection model(root, file, "model_params", is_mtr);
  const YamlSection raster(root, file, "raster_params", is_mtr);
  if (has_vectors(config)) config.vectors = read_vector_config(root, file, model);
  read_model(model, config, assumed);
  if (is_mtr) read_mtr_config(root, file, model, config);
  read_raster(raster, config, assumed);
  check_config(config, name);
  if (!assumed.empty()) {
    log::warn_once(fmt::format("this config is older than l5kit 1.5.0: taking {}. Pictures follow 1.5.0",
                               fmt::join(assumed, ", ")));
  }
  if (config.history_step_size != 1 || config.future_step_size != 1) {
    log::warn_once("history_step_size and future_step_size are honoured; l5kit 1.5.0 takes both as 1");
  }
  return config;
}

Config load_config(const std::filesystem::path& file) {
  return parse_config(read_file(file, limits::config_bytes), file.string());
}

}  // namespace rasterfeed
