#pragma once

#include <string>
#include <string_view>

#include "rasterfeed/config.h"

namespace rasterfeed {

inline constexpr std::array<std::string_view, 4> map_type_names = {"py_semantic", "box_debug", "semantic_debug",
                                                                   "stub_debug"};

inline constexpr std::array<std::string_view, 17> agent_class_names = {
    "not_set",           "unknown",       "dontcare", "car",        "van",     "tram",         "bus",        "truck",
    "emergency_vehicle", "other_vehicle", "bicycle",  "motorcycle", "cyclist", "motorcyclist", "pedestrian", "animal",
    "research_dontcare"};

/// Refuses values out of range. Errors call the config `name`.
void check_config(const Config& config, std::string_view name);

inline bool draws_map(const Config& config) {
  return config.map_type == MapType::py_semantic || config.map_type == MapType::semantic_debug;
}

inline bool draws_boxes(const Config& config) {
  return config.map_type == MapType::py_semantic || config.map_type == MapType::box_debug;
}

/// The history steps that have box channels, in channel order.
std::vector<int> box_steps(const Config& config);

struct ImageShape {
  int channels = 0;
  int height = 0;
  int width = 0;

  std::size_t values() const { return std::size_t{1} * channels * height * width; }
  bool operator==(const ImageShape&) const = default;
};

ImageShape image_shape(const Config& config);

}  // namespace rasterfeed
