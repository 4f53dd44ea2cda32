#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "rasterfeed/agent.h"
#include "rasterfeed/batch.h"
#include "rasterfeed/dataset.h"

namespace rasterfeed {

enum class LightColour : std::uint8_t {
  none,  ///< The frame has no information about this light.
  green,
  yellow,
  red,
  lit,      ///< Only for a face of Lyft's map, which knows its colour.
  unknown,  ///< The lane has a light, which is dark or was not read.
};

struct LiveLight {
  std::string id;  ///< A lane's, or on Lyft's map a face's.
  LightColour colour = LightColour::lit;
};

/// An attribute that the config names. It has a value for each of the frame's agents, or one for all.
struct LiveAttribute {
  std::string name;
  std::variant<std::vector<double>, std::vector<std::int64_t>> values;  ///< NaN means not known.
};

/// Where a track is to go.
struct LiveRoute {
  std::int64_t track_id = ego_track_id;
  /// The ids of the lanes that it may use, in driving order and each once. Empty if it has no route.
  std::vector<std::string> lanes;
};

/// What a car or a simulator knows at one time. A sampler refuses frames that lack what its samples are made of.
struct LiveFrame {
  /// The ego is among them, with `ego_track_id`. If its extent is zeros, it has the size of the dataset's, or on your
  /// own map that of Lyft's.
  std::vector<Agent> agents;
  std::vector<LiveLight> lights = {};
  /// In nanoseconds. Frames without one are taken to come at the rate that training saw.
  std::optional<std::int64_t> timestamp = {};
  double ego_z = NAN;          ///< On Lyft's map, the satellite image needs it, and so do keys with heights.
  std::vector<double> z = {};  ///< The height of each agent's centre in the world. Only keys with heights read it.
  std::vector<LiveAttribute> attributes = {};
  /// If samples show a route, each subject needs one here. Only those of the present frame are read.
  std::vector<LiveRoute> routes = {};
};

/// One element of your own map, as in rasterfeed.logs. Points are world metres.
struct MapElement {
  enum class Kind {
    lane,  ///< `points` is its left boundary, and `right` the other. Both run in the direction of travel.
    lane_centre,
    road_line,
    road_edge,
    // The rest are polygons.
    crosswalk,
    drivable_area,
    speed_bump,
    driveway,
    stop_sign,
  };

  Kind kind = Kind::lane;
  std::vector<std::array<double, 2>> points;
  std::vector<std::array<double, 2>> right = {};
  std::string id = {};  ///< Lights refer to a lane by this id. The default is the element's index in the list.
};

struct LiveOptions {
  DType image_dtype = DType::float32;
  bool channels_last = false;
  std::vector<std::string> keys = {};  ///< Empty: all.
  /// The scene whose map is used. Required unless all scenes share one map, as Lyft's do.
  std::optional<std::int64_t> scene = {};
  std::int64_t source = Dataset::unstated_source;  ///< Required for a join, unless all its sources share one map.
};

/// Makes samples of poses that are in no dataset, on the calling thread. It uses the code of the renderers, so the same
/// poses give the bytes that training saw. Copies share their map, and any number of threads may use one at once.
class RASTERFEED_API LiveSampler {
 public:
  /// With the dataset's config and map.
  explicit LiveSampler(const Dataset& dataset, const LiveOptions& options = {});
  /// With your own map. Samples are those of your own logs on that map.
  LiveSampler(const Config& config, std::span<const MapElement> map, const LiveOptions& options = {});

  /// How many frames a sample can see. More do no harm, and fewer are like the start of a scene.
  std::int64_t frames_needed() const;

  /// A batch of one sample, on the CPU, for each of these tracks. The frames are consecutive, and the last is the
  /// present. No future is known, so the targets are zeros, and are not available.
  Batch sample(std::span<const LiveFrame> frames, std::span<const std::int64_t> track_ids) const;
  Batch sample(std::span<const LiveFrame> frames, std::int64_t track_id = ego_track_id) const {
    return sample(frames, std::span(&track_id, 1));
  }

  struct Impl;

 private:
  friend struct LiveInternals;
  explicit LiveSampler(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<const Impl> impl_;
};

}  // namespace rasterfeed
