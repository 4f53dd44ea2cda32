#pragma once

#include <string>
#include <vector>

#include "common/base/limits.h"
#include "common/base/wire.h"
#include "common/store/recorded.h"
#include "producer/sources/store/detail_rows.h"
#include "producer/sources/store/feature_rows.h"

/// One scene with its map, as every source but Lyft gives it. python/rasterfeed/importers/_wire.py writes its wire
/// form.
///
/// What is never drawn, such as heights and links, is *optional*: an importer may leave it out unless the
/// import is lossless. So a fault in it must never make a scenario broken, or the two imports would disagree.
namespace rasterfeed {

struct TrackState {
  double x, y, yaw, length, width, height;
};

struct StateDetail {
  double z = NAN;
  Velocity velocity = {};
};

struct ScenarioTrack {
  std::string name;
  AgentClass agent_class = AgentClass::unknown;
  TrackRole role = TrackRole::context;
  std::vector<std::uint32_t> frames = {};  ///< The frames in which the track has a state, ascending.
  std::vector<TrackState> states = {};
  std::vector<StateDetail> state_details = {};  ///< One for each state, or none. Their heights are optional.
  // The rest is optional.
  std::vector<RawState> raw_states = {};  ///< By frame. Their `track` is filled in later.
  std::string type = {};
  TrackDetail detail = {};
  /// The ids of the lanes that the source says it may use, in driving order. One empty id states that it has no route.
  std::vector<std::string> route = {};
};

struct ScenarioLight {
  std::string lane;  ///< The lane's id. The map may lack that lane.
  double stop_x = NAN, stop_y = NAN, stop_z = NAN;
};

struct ScenarioSignal {
  std::uint32_t frame;
  Signal signal;
};

/// What a scenario's file holds where the importer corrects it or leaves it out. These values are for those who must
/// reproduce another program's input. Some leak later frames, so a sample shows them only if its spec asks for that.
struct Recorded {
  std::vector<RawState> states = {};           ///< By track, then by frame.
  std::vector<RecordedFeature> features = {};  ///< By place.
  std::vector<Light> lights = {};              ///< One for each of the scenario's lights, or none.
  std::vector<RecordedTrack> tracks = {};      ///< Only of a file that names no tracks to predict.
};

struct Scenario {
  std::string name;
  std::string host = {};
  std::vector<std::int64_t> timestamps = {};
  std::uint32_t present = no_frame;
  std::uint32_t ego_track = no_track;
  std::uint8_t key_frame_step = 1;  ///< As the column `scene_key_step`.
  std::vector<ScenarioTrack> tracks = {};
  std::vector<ScenarioLight> lights = {};
  std::vector<ScenarioSignal> signals = {};  ///< In any order. Those past the last frame are left out.
  /// Optional. A state attribute has a value for each state of the first track, then for each of the next, and so on.
  std::vector<AttributeBlock> attributes = {};
  Recorded recorded = {};  ///< Optional.
  std::vector<MapFeature> features = {};
};

/// Refuses a scenario whose scene cannot be stored or drawn. The caller adds the file and the fix to the message.
void check_scenario(const Scenario& scenario);

inline bool is_on_earth(double x, double y) {
  return std::abs(x) <= limits::metres_from_origin && std::abs(y) <= limits::metres_from_origin;
}

}  // namespace rasterfeed
