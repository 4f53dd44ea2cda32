#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace rasterfeed {

/// Which samples a key has an effect on.
enum class KeyUse {
  all,
  l5kit_raster,  ///< l5kit's configs for vectors have these keys too.
  own_raster,    ///< The raster's keys that l5kit lacks.
  vectors,       ///< l5kit's configs for rasters may have these keys too.
  mtr,
};

struct ConfigKey {
  std::string_view section;  ///< A section within another is named after both, with a dot between.
  std::string_view name;
  KeyUse use = KeyUse::all;
};

/// Every key that is read, so that one which is misplaced or misspelt can be told from a key of the user's own.
inline constexpr auto config_keys = std::to_array<ConfigKey>({
    {"model_params", "history_num_frames"},
    {"model_params", "history_num_frames_ego", KeyUse::vectors},
    {"model_params", "history_num_frames_agents", KeyUse::vectors},
    {"model_params", "history_step_size"},
    {"model_params", "future_num_frames"},
    {"model_params", "future_step_size"},
    {"model_params", "step_time"},
    {"model_params", "render_ego_history", KeyUse::l5kit_raster},
    {"raster_params", "raster_size", KeyUse::l5kit_raster},
    {"raster_params", "pixel_size", KeyUse::l5kit_raster},
    {"raster_params", "ego_center", KeyUse::l5kit_raster},
    {"raster_params", "map_type", KeyUse::l5kit_raster},
    {"raster_params", "filter_agents_threshold"},
    {"raster_params", "semantic_map_key"},
    {"raster_params", "satellite_map_key", KeyUse::l5kit_raster},
    {"raster_params", "dataset_meta_key"},
    {"raster_params", "disable_traffic_light_faces"},
    {"raster_params", "set_origin_to_bottom", KeyUse::l5kit_raster},
    {"raster_params", "history_box_frames", KeyUse::own_raster},
    {"raster_params", "box_classes", KeyUse::own_raster},
    {"raster_params", "layers", KeyUse::own_raster},
    {"sample_params", "inputs"},
    {"sample_params", "attributes"},
    {"data_generation_params", "other_agents_num", KeyUse::vectors},
    {"data_generation_params", "max_agents_distance", KeyUse::vectors},
    {"data_generation_params.lane_params", "max_num_lanes", KeyUse::vectors},
    {"data_generation_params.lane_params", "max_points_per_lane", KeyUse::vectors},
    {"data_generation_params.lane_params", "max_num_crosswalks", KeyUse::vectors},
    {"data_generation_params.lane_params", "max_points_per_crosswalk", KeyUse::vectors},
    {"data_generation_params.lane_params", "max_retrieval_distance_m", KeyUse::vectors},
    {"DATA_CONFIG", "POINT_SAMPLED_INTERVAL", KeyUse::mtr},
    {"DATA_CONFIG", "NUM_POINTS_EACH_POLYLINE", KeyUse::mtr},
    {"DATA_CONFIG", "VECTOR_BREAK_DIST_THRESH", KeyUse::mtr},
    {"DATA_CONFIG", "NUM_OF_SRC_POLYLINES", KeyUse::mtr},
    {"DATA_CONFIG", "CENTER_OFFSET_OF_MAP", KeyUse::mtr},
    {"DATA_CONFIG", "WITHOUT_HDMAP", KeyUse::mtr},
    {"DATA_CONFIG", "OBJECT_TYPE", KeyUse::mtr},
    {"DATA_CONFIG", "SAMPLE_INTERVAL", KeyUse::mtr},
    {"DATA_CONFIG", "MAX_OBJECTS", KeyUse::mtr},
    {"DATA_CONFIG", "FIX_PEDESTRIAN_FLAG", KeyUse::mtr},
    {"DATA_CONFIG", "DRIVEWAY_TYPE", KeyUse::mtr},
    {"DATA_CONFIG", "HISTORY_NUM_FRAMES", KeyUse::mtr},
    {"DATA_CONFIG", "FUTURE_NUM_FRAMES", KeyUse::mtr},
    {"DATA_CONFIG", "STEP_TIME", KeyUse::mtr},
    {"DATA_CONFIG.INFO_FILTER_DICT", "filter_info_by_object_type", KeyUse::mtr},
});

inline bool is_config_section(std::string_view name) {
  return std::ranges::count(config_keys, name, &ConfigKey::section) > 0;
}

inline bool is_config_key(std::string_view name) { return std::ranges::count(config_keys, name, &ConfigKey::name) > 0; }

}  // namespace rasterfeed
