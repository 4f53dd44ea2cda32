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
  std::string element;  ///< A map element or an agent class. docs/samples.md lists them.
  /// With `by`, this is the colour of anything that lacks that value.
  std::array<int, 3> colour = {255, 255, 255};

  std::string by = {};               ///< A value that chooses each box's or lane's colour, such as "speed".
  std::array<double, 2> range = {};  ///< The values of the first and the last of `colours`. Zeros mean the defaults.
  std::vector<std::array<int, 3>> colours = {};  ///< Evenly spread over `range`. Empty means the defaults.
  std::vector<int> steps = {};                   ///< The past or future steps to draw. Empty means all.

  bool operator==(const Paint&) const = default;
};

/// Channels that show chosen elements, each drawn over the ones before it.
struct RasterLayer {
  std::vector<Paint> paints;
  int channels = 1;  ///< 3, or 1, which takes the first value of each colour.
  std::array<int, 3> background = {};

  bool operator==(const RasterLayer&) const = default;
};

/// One kind of sample that a config asks for, such as "scene", "raster", "vectors" or "mtr".
struct FormatChoice {
  std::string name;
  std::string settings = {};  ///< Encoded by load_config or parse_config. The raster's settings are members of Config.

  bool operator==(const FormatChoice&) const = default;
};

/// The history steps in a sample's arrays, if a format sets them separately from the picture's. Otherwise -1.
struct KeyHistory {
  int steps = -1;
  int subject_steps = -1;  ///< How many of those steps the subject's own arrays fill.

  bool operator==(const KeyHistory&) const = default;
};

/// How far from the present a format sees that counts time in seconds.
struct SecondsSeen {
  double past = 0;
  double future = 0;

  bool operator==(const SecondsSeen&) const = default;
};

/// A stored attribute that samples carry as keys.
struct AttributeKey {
  enum class Owner { scene, track, state };

  std::string name;
  Owner owner = Owner::track;
  DType dtype = DType::float32;  ///< boolean, int32, int64, float32 or float64.

  bool operator==(const AttributeKey&) const = default;
};

/// What a sample holds, under l5kit's names. docs/samples.md explains each value.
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
  /// These layers replace the three channels of the semantic map. Empty means l5kit's map.
  std::vector<RasterLayer> layers = {};

  std::vector<FormatChoice> formats = std::vector(1, FormatChoice{"raster", ""});  // GCC 12 crashes on a braced list.
  KeyHistory key_history = {};
  /// The length of the agent axis, for a format that has one. With 0, the dataset chooses a length that fits all.
  int max_agents = 0;
  std::vector<AttributeKey> attributes = {};
  // The section `scene` sets these two.
  SecondsSeen seconds_seen = {};
  bool has_whole_scenes = false;  ///< Samples are of no subject, so a scene needs no ego.

  bool operator==(const Config&) const = default;
};

/// Reads an l5kit YAML config. Sections and keys that rasterfeed has no use for are ignored.
RASTERFEED_API Config load_config(const std::filesystem::path& file);

/// The same from YAML or JSON text. Errors call it `name`.
RASTERFEED_API Config parse_config(std::string_view text, std::string_view name = "config");

}  // namespace rasterfeed
