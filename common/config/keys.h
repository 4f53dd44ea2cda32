#pragma once

#include <array>
#include <string_view>

namespace rasterfeed {

struct ConfigKey {
  std::string_view section;
  std::string_view name;
};

/// Every key of model_params and raster_params, so that one in another section can be told from a key of the user's
/// own.
inline constexpr auto config_keys = std::to_array<ConfigKey>({
    {"model_params", "history_num_frames"},
    {"model_params", "history_num_frames_ego"},
    {"model_params", "history_num_frames_agents"},
    {"model_params", "history_step_size"},
    {"model_params", "future_num_frames"},
    {"model_params", "future_step_size"},
    {"model_params", "step_time"},
    {"model_params", "render_ego_history"},
    {"raster_params", "raster_size"},
    {"raster_params", "pixel_size"},
    {"raster_params", "ego_center"},
    {"raster_params", "map_type"},
    {"raster_params", "filter_agents_threshold"},
    {"raster_params", "semantic_map_key"},
    {"raster_params", "satellite_map_key"},
    {"raster_params", "dataset_meta_key"},
    {"raster_params", "disable_traffic_light_faces"},
    {"raster_params", "set_origin_to_bottom"},
    {"raster_params", "history_box_frames"},
    {"raster_params", "box_classes"},
    {"raster_params", "layers"},
});

/// The other sections that rasterfeed reads. Their keys' names are too common to be told from a user's own elsewhere.
inline constexpr std::array<std::string_view, 3> other_config_sections = {"sample_params", "data_generation_params",
                                                                          "DATA_CONFIG"};

}  // namespace rasterfeed
