#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "common/config/image_layers.h"
#include "rasterfeed/config.h"

namespace rasterfeed {

inline constexpr std::array<std::string_view, 7> map_type_names = {
    "py_semantic", "box_debug", "semantic_debug", "stub_debug", "py_satellite", "py_sem_sat", "satellite_debug"};

inline constexpr std::array<std::string_view, 17> agent_class_names = {
    "not_set",           "unknown",       "dontcare", "car",        "van",     "tram",         "bus",        "truck",
    "emergency_vehicle", "other_vehicle", "bicycle",  "motorcycle", "cyclist", "motorcyclist", "pedestrian", "animal",
    "research_dontcare"};

/// Refuses values out of range. Errors call the config `name`.
void check_config(const Config& config, std::string_view name);

/// Throws the error for one value that is out of range.
void require_within(std::string_view name, std::string_view key, double value, double low, double high);

inline bool has_raster(const Config& config) {
  return std::ranges::count(config.formats, "raster", &FormatChoice::name) > 0;
}

/// The number of history steps in a sample's arrays. The picture may show more or fewer.
inline int history_steps(const Config& config) {
  return config.key_history.steps >= 0 ? config.key_history.steps : config.history_num_frames;
}

/// How many of those steps the subject's own arrays fill.
inline int subject_history_steps(const Config& config) {
  return config.key_history.steps >= 0 ? config.key_history.subject_steps : config.history_num_frames;
}

/// How many frames before its own a sample can see, in its picture or its keys.
inline std::uint64_t history_frames(const Config& config) {
  return std::uint64_t{1} * std::max(history_steps(config), config.history_num_frames) * config.history_step_size;
}

/// How many frames before its own a sample searches for an agent's last pose, to get a velocity, or for a lane's
/// signal. The limit lets a live sample, which has only the latest frames, equal a stored one.
inline std::uint64_t lookback_frames(const Config& config) {
  constexpr std::uint64_t least = 20;
  return std::max(history_frames(config) + config.history_step_size, least);
}

/// The length of an array's agent axis. If the user did not set `max_agents`, the dataset has set it.
inline int agent_capacity(const Config& config) { return config.max_agents != 0 ? config.max_agents : 128; }

inline bool draws_map(const Config& config) {
  const MapType type = config.map_type;
  return has_raster(config) &&
         (type == MapType::py_semantic || type == MapType::semantic_debug || type == MapType::py_sem_sat);
}

inline bool draws_satellite(const Config& config) {
  const MapType type = config.map_type;
  return has_raster(config) &&
         (type == MapType::py_satellite || type == MapType::py_sem_sat || type == MapType::satellite_debug);
}

inline bool draws_boxes(const Config& config) {
  const MapType type = config.map_type;
  return has_raster(config) &&
         (type != MapType::semantic_debug && type != MapType::satellite_debug && type != MapType::stub_debug);
}

}  // namespace rasterfeed
