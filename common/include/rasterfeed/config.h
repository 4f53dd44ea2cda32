#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "rasterfeed/dtype.h"
#include "rasterfeed/error.h"

namespace rasterfeed {

enum class MapType { py_semantic, box_debug, semantic_debug, stub_debug, py_satellite, py_sem_sat, satellite_debug };

/// Numbered as l5kit's PERCEPTION_LABELS.
enum class AgentClass : std::uint8_t {
  not_set,
  unknown,
  dontcare,
  car,
  van,
  tram,
  bus,
  truck,
  emergency_vehicle,
  other_vehicle,
  bicycle,
  motorcycle,
  cyclist,
  motorcyclist,
  pedestrian,
  animal,
  research_dontcare,
};

struct Paint {
  std::string element;  ///< A map element or an agent class. docs/layers.md lists them.
  /// With `by`, it is the colour of whatever has no such value.
  std::array<int, 3> colour = {255, 255, 255};

  std::string by = {};               ///< A value that chooses each box's or lane's colour, such as "speed".
  std::array<double, 2> range = {};  ///< The values of the first and the last of `colours`. Zeros mean the usual ones.
  std::vector<std::array<int, 3>> colours = {};  ///< Evenly spread over `range`. Empty means the usual ones.
  std::vector<int> steps = {};                   ///< Of a past or a future. Empty means all that the sample has.

  bool operator==(const Paint&) const = default;
};

/// Channels that show chosen elements, each drawn over the ones before it.
struct RasterLayer {
  std::vector<Paint> paints;
  int channels = 1;  ///< 3, or 1, which takes the first value of each colour.
  std::array<int, 3> background = {};

  bool operator==(const RasterLayer&) const = default;
};

/// What a model is given. docs/vectors.md describes all but the raster.
enum class Inputs { raster, vectors, raster_and_vectors, mtr };

/// The settings of l5kit's vectorised samples, under its names.
struct VectorConfig {
  int history_num_frames_ego = 1;  ///< The subject's, whether that is the recording vehicle or an agent.
  int history_num_frames_agents = 3;
  std::int64_t other_agents_num = 30;
  int max_num_lanes = 30;
  int max_points_per_lane = 20;
  int max_num_crosswalks = 20;
  int max_points_per_crosswalk = 20;
  double max_agents_distance = 35;
  double max_retrieval_distance_m = 35;

  bool operator==(const VectorConfig&) const = default;
};

/// Waymo's types of object, with its numbers.
enum class ObjectType : std::uint8_t { unset, vehicle, pedestrian, cyclist, other };

/// The dataset settings of the Motion Transformer, under its names. Its Config has 10 past steps and 80 future ones.
struct MtrConfig {
  int point_sampled_interval = 1;
  int num_points_each_polyline = 20;
  double vector_break_dist_thresh = 1;
  int num_of_src_polylines = 768;
  std::array<double, 2> center_offset_of_map = {30, 0};
  bool without_hdmap = false;
  /// Its filter: a scene has samples only if one of its centre objects has one of these types. Empty means any.
  std::vector<ObjectType> filter_info_by_object_type = {ObjectType::vehicle, ObjectType::pedestrian,
                                                        ObjectType::cyclist};
  std::vector<ObjectType> object_type = {};  ///< Only objects of these types are centres. Empty means all.
  int sample_interval = 1;                   ///< Only every so many scenes have samples.

  // MTR itself lacks these.
  int max_objects = 0;  ///< The length of the objects' axis. With 0, a dataset makes room for its fullest scenario.
  bool fix_pedestrian_flag = false;
  int driveway_type = 0;  ///< The type that the points of a driveway get. With 0, driveways are left out.

  bool operator==(const MtrConfig&) const = default;
};

/// A stored attribute that samples carry as keys.
struct AttributeKey {
  enum class Owner { scene, track, state };

  std::string name;
  Owner owner = Owner::track;
  DType dtype = DType::float32;  ///< boolean, int32, int64, float32 or float64.

  bool operator==(const AttributeKey&) const = default;
};

/// What a sample holds, under l5kit's names. docs/config.md explains each value.
struct Config {
  int history_num_frames = 10;
  int history_step_size = 1;
  int future_num_frames = 50;
  int future_step_size = 1;
  double step_time = 0.1;
  bool render_ego_history = true;

  std::array<int, 2> raster_size = {224, 224};  ///< Width, then height.
  double pixel_size = 0.5;
  std::array<double, 2> ego_center = {0.25, 0.5};
  MapType map_type = MapType::py_semantic;
  std::string semantic_map_key = "semantic_map/semantic_map.pb";
  std::string dataset_meta_key = "meta.json";
  double filter_agents_threshold = 0.5;
  bool disable_traffic_light_faces = false;
  bool set_origin_to_bottom = true;

  /// The history steps that get box channels, in channel order. Empty means 0 to history_num_frames.
  std::vector<int> history_box_frames = {};
  /// One set of "other agents" channels for each group. Empty means one group of all classes.
  std::vector<std::vector<AgentClass>> box_classes = {};

  std::string satellite_map_key = "aerial_map/aerial_map.png";
  /// They take the place of the three channels of the semantic map. Empty means l5kit's.
  std::vector<RasterLayer> layers = {};

  Inputs inputs = Inputs::raster;
  VectorConfig vectors = {};
  MtrConfig mtr = {};
  std::vector<AttributeKey> attributes = {};

  bool operator==(const Config&) const = default;
};

/// Reads an l5kit YAML config. Sections and keys that rasterfeed has no use for are passed over.
RASTERFEED_API Config load_config(const std::filesystem::path& file);

/// The same from YAML or JSON text. Errors call it `name`.
RASTERFEED_API Config parse_config(std::string_view text, std::string_view name = "config");

}  // namespace rasterfeed
