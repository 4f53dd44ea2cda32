#pragma once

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

inline bool draws_map(const Config& config) {
  const MapType type = config.map_type;
  return type == MapType::py_semantic || type == MapType::semantic_debug || type == MapType::py_sem_sat;
}

inline bool draws_photo(const Config& config) {
  const MapType type = config.map_type;
  return type == MapType::py_satellite || type == MapType::py_sem_sat || type == MapType::satellite_debug;
}

inline bool draws_boxes(const Config& config) {
  const MapType type = config.map_type;
  return type != MapType::semantic_debug && type != MapType::satellite_debug && type != MapType::stub_debug;
}

}  // namespace rasterfeed
